"""Holds a new engine to fp32 PyTorch, stage by stage, on the machine that it will run on."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.camera import Calibration
from fiery_ros.engines.engine import Engine, Floats
from fiery_ros.engines.plan import CPU, Plan
from fiery_ros.engines.vehicle_accuracy import VehicleAccuracyCheck
from fiery_ros.errors import EngineError
from fiery_ros.geometry import BODY_FROM_OPTICAL, make_pose
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.stages import Stage, assemble

LIMITS = {"fp32": 0.01, "fp16": 0.03, "bf16": 0.15, "int8": 0.15}
# A map that is all but constant is judged against this share of its size, not against its spread.
_LEAST_SPREAD = 0.1


class AccuracyCheck:
    """The reference's inputs and answers. Take them before the engine, to hold one at a time.

    The reference is the network as trained, on the CPU, so it shares no kernel with a GPU's engine.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, config = plan, plan.checkpoint.config
        self._calls: dict[str, tuple[tuple[Tensor, ...], Tensor]] = {}
        network = plan.checkpoint.network()
        reference = assemble({name: getattr(network, name) for name in config.parts}, config)

        def record(name: str, *inputs: Tensor) -> Tensor:
            self._calls[name] = inputs, reference[name](*inputs)
            return self._calls[name][1]

        engine = Engine(config, {n: partial(record, n) for n in reference}, "torch", "fp32", CPU)
        with torch.no_grad():
            # One camera more than a batch, so that a second batch and its padding are tried too.
            bev = engine.lift(*_scene(config, plan.cameras + 1))
            bevs = [bev.roll(7 * age, -1) for age in reversed(range(config.frames))]
            turning = np.tile([-4.0, 0.3, 0.01, 0.004, -0.003, -0.1], (config.frames - 1, 1))
            # Two that differ show whether a batch keeps its futures apart.
            noise = np.random.default_rng(0).normal(size=(2, config.latent_channels))
            last_stage = engine.latent if plan.examples else engine.forecast
            last_stage(engine.fuse(bevs, turning), noise if plan.futures > 1 else None)
            self._vehicles = (
                VehicleAccuracyCheck(reference["forecast"], plan) if plan.examples else None
            )

    def check(self, stages: Mapping[str, Stage]) -> None:
        """Raise `EngineError` unless each stage answers the reference's input as it did."""
        plan, limit = self._plan, LIMITS[self._plan.precision]
        heads = [*plan.checkpoint.config.head_channels.values()]
        for name, (inputs, expected) in self._calls.items():
            ours = stages[name](*(tensor.to(plan.device) for tensor in inputs)).cpu()
            pairs = [(ours, expected)]
            if name == "forecast":  # Each head has its own scale.
                pairs = [*zip(ours.split(heads, 2), expected.split(heads, 2), strict=True)]
            error = torch.stack([_error(*pair) for pair in pairs]).max().item()
            if not error <= limit:
                raise EngineError(
                    f"its stage {name} differs from fp32 PyTorch by {error:.3g}, "
                    f"and the limit is {limit:g}"
                )
        if self._vehicles:
            self._vehicles.check(stages["forecast"])


def _error(ours: Tensor, expected: Tensor) -> Tensor:
    spread = expected - expected.mean((-2, -1), keepdim=True)
    scale = torch.maximum(spread.norm(), _LEAST_SPREAD * expected.norm())
    error: Tensor = (ours - expected).norm() / scale.clamp(min=torch.finfo().tiny)
    return error


def _scene(config: ModelConfig, cameras: int) -> tuple[Tensor, Floats, Floats]:
    """Images with detail at several scales, from a ring of cameras that are all a little askew."""
    rng = np.random.default_rng(0)
    rows, columns = config.image_hw
    rgb = torch.full((cameras, 3, rows, columns), 115.0)
    for size in (2, 8, 32):
        coarse = rng.normal(0, 8 * size**0.5, (cameras, 3, -(-rows // size), -(-columns // size)))
        rgb += F.interpolate(torch.from_numpy(coarse), (rows, columns))

    focal_px = 0.8 * columns
    intrinsics = Calibration(columns, rows, focal_px, focal_px, 0.51 * columns, 0.44 * rows).matrix
    angles_rad = rng.normal(0, 0.02, (cameras, 3))
    angles_rad[:, 0] += np.linspace(0, 2 * np.pi, cameras, endpoint=False)
    mounts = [
        make_pose(Rotation.from_euler("ZYX", angles), (0.9, 0.1, 1.5)) @ BODY_FROM_OPTICAL
        for angles in angles_rad
    ]
    return rgb.clamp(0, 255).byte(), np.tile(intrinsics, (cameras, 1, 1)), np.stack(mounts)
