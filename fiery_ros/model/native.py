"""Our checkpoint file: safetensors, with one JSON entry in its metadata. See docs/training.md."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from fiery_ros.camera import Calibration, Camera
from fiery_ros.errors import FrameError
from fiery_ros.geometry import Axis, Grid
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.training_rig import Band, TrainingRig
from fiery_ros.storage import replacing

VERSION = 1
_KEY = "fiery_ros"
_LENGTH_BYTES = 8  # Before the JSON header
# timm would fetch some other names from the network.
_BACKBONES = "efficientnet_b0", "efficientnet_b4", "mobilenetv4_conv_small"


def write(path: Path, config: ModelConfig, tensors: Mapping[str, Tensor], rig: TrainingRig) -> None:
    described = {"version": VERSION, "config": asdict(config)}
    described |= {"rig": [*map(asdict, rig.cameras)], "band": rig.band._asdict()}
    metadata = {_KEY: json.dumps(described, default=np.ndarray.tolist)}
    plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(plain, metadata))


def is_safetensors(content: bytes) -> bool:
    return content.startswith(b'{"', _LENGTH_BYTES)


def read(content: bytes) -> tuple[ModelConfig, dict[str, Tensor], TrainingRig]:
    """Raises `ValueError`, with the cause."""
    try:
        tensors = safetensors.torch.load(content)
    except SafetensorError as error:
        raise ValueError("it is cut off or damaged") from error
    length = int.from_bytes(content[:_LENGTH_BYTES], "little")
    metadata = json.loads(content[_LENGTH_BYTES : _LENGTH_BYTES + length]).get("__metadata__") or {}
    if _KEY not in metadata:
        raise ValueError("its metadata lacks our configuration")
    try:
        described = json.loads(metadata[_KEY])
        if (version := described["version"]) != VERSION:
            raise ValueError(f"its format is version {version}, which needs a newer fiery_ros")
        cameras = tuple(
            Camera(c["name"], Calibration(**c["calibration"]), c["base_from_camera"])
            for c in described["rig"]
        )
        band = Band(**{key: float(value) for key, value in described.get("band", {}).items()})
        return _config(described["config"]), tensors, TrainingRig(cameras, band)
    except (ArithmeticError, AttributeError, FrameError, KeyError, TypeError) as error:
        raise ValueError(f"its configuration is damaged at {error}") from error


def checked(tensors: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    """`tensors`, if they fit the state dict `wanted`. Raises `ValueError` if not."""
    if odd := tensors.keys() ^ wanted.keys():
        raise ValueError(f"its configuration and its tensors differ in {min(odd)}")
    for name, tensor in tensors.items():
        if tensor.shape != wanted[name].shape or not tensor.isfinite().all():
            raise ValueError(f"its tensor {name} has the wrong shape, or is not finite")
    return tensors


def _config(stored: dict[str, Any]) -> ModelConfig:
    values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    values["grid"] = Grid(*(Axis(**stored["grid"][axis]) for axis in "xy"))
    values |= {axis: Axis(**stored[axis]) for axis in ("height", "depth")}
    if values["backbone"] not in _BACKBONES:
        raise ValueError(f"its backbone {values['backbone']!r} is not supported")
    return ModelConfig(**values)
