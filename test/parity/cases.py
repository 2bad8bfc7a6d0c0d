"""Checkpoints and inputs of the parity cases, rebuilt from seeds.

python cases.py baseline baseline.ckpt
"""

import json
import sys
import types
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import torch

HERE = Path(__file__).parent
NAMES = sorted(path.stem for path in HERE.glob("*.json"))


def _rng(label: str) -> np.random.RandomState:
    # RandomState's stream is frozen across NumPy releases; Generator's is not.
    return np.random.RandomState(zlib.crc32(label.encode()))


def seeded_tensor(key: str, shape: list[int]) -> np.ndarray:
    """A learned tensor's stand-in, scaled so that activations neither vanish nor explode."""
    rng = _rng(key)
    if len(shape) > 1:
        values = rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
    elif key.endswith(".weight"):
        ends_residual_branch = key.endswith(("bn2.weight", "abn_up_project.0.weight"))
        values = rng.uniform(0.6, 1.2, shape) * (0.3 if ends_residual_branch else 1)
    else:
        values = rng.normal(0.4, 0.2, shape)
    return np.asarray(values, np.float32)


def checkpoint(name: str) -> dict:
    """The weights and configuration of one case, under the official checkpoints' keys."""
    case = json.loads((HERE / f"{name}.json").read_text())
    stored = np.load(HERE / f"{name}.npz")
    state = {}
    for key, (dtype, shape) in case["tensors"].items():
        values = stored[key] if key in stored else seeded_tensor(key, shape)
        state[key] = torch.from_numpy(values.astype(dtype))
    return {"state_dict": state, "hyper_parameters": case["hyper_parameters"]}


def save(name: str, path: str | Path) -> None:
    """Write a case as Lightning 1.2.5 does, including its class-keyed `callbacks` entry."""
    module = types.ModuleType("pytorch_lightning.callbacks.model_checkpoint")
    module.ModelCheckpoint = type("ModelCheckpoint", (), {"__module__": module.__name__})
    extras = {
        "epoch": 20,
        "global_step": 39880,
        "pytorch-lightning_version": "1.2.5",
        "callbacks": {module.ModelCheckpoint: {"monitor": None, "best_model_path": ""}},
        "optimizer_states": [],
        "lr_schedulers": [],
        "hparams_name": "hparams",
    }
    with mock.patch.dict(sys.modules, {"pytorch_lightning": module, module.__name__: module}):
        torch.save(checkpoint(name) | extras, path)


def inputs(frames: int, seed: str = "inputs") -> dict[str, np.ndarray]:
    """One window, oldest frame first: six 224x480 RGB images per frame, geometry and noise."""
    rng = _rng(seed)
    images = np.zeros((frames, 6, 3, 224, 480))
    for block in (2, 8, 32):
        coarse = rng.standard_normal((frames, 6, 3, 224 // block, 480 // block))
        images += coarse.repeat(block, -2).repeat(block, -1) * 8 * np.sqrt(block)

    body_from_optical = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    intrinsics = np.zeros((frames, 6, 3, 3))
    extrinsics = np.tile(np.eye(4), (frames, 6, 1, 1))
    for camera, degrees in enumerate((55, 0, -55, 110, 180, -110)):
        focal = 243.1 if degrees == 180 else 379.3
        intrinsics[:, camera] = [[focal, 0, 244.7], [0, focal, 98.2], [0, 0, 1]]
        for frame in range(frames):
            yaw, pitch = np.radians(degrees) + rng.normal(0, 0.01), rng.normal(0, 0.01)
            cy, sy, cp, sp = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch)
            turn = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
            tilt = np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
            extrinsics[frame, camera, :3, :3] = turn @ tilt @ body_from_optical
            extrinsics[frame, camera, :3, 3] = rng.normal([0.9 + 0.8 * cy, 0.5 * sy, 1.55], 0.05)

    motion = rng.normal(
        [-4, 0.4, 0, 0, 0, -0.12], [0.5, 0.1, 0.02, 0.005, 0.005, 0.02], (frames, 6)
    )
    return {
        "images": np.clip(images + 115, 0, 255).astype(np.uint8),
        "intrinsics": intrinsics.astype(np.float32),
        "ego_from_camera": extrinsics.astype(np.float32),
        "next_from_this": motion.astype(np.float32),
        "noise": rng.standard_normal(32).astype(np.float32),
    }


def probe(grid: np.ndarray, points: int = 32) -> np.ndarray:
    """The cells that the expected arrays keep: an even lattice that includes all four edges."""
    rows, columns = (np.linspace(0, n - 1, min(points, n)).astype(int) for n in grid.shape[-2:])
    return grid[..., rows[:, None], columns]


if __name__ == "__main__":
    save(*sys.argv[1:3])
