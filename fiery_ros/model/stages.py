"""The static-shape stages that an engine runs: the network's parts, with the geometry between.

A stage takes float32, or uint8 images, and returns a new float32 tensor. Geometry is in float32
whatever the precision of the parts.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from fiery_ros.model.config import MOTION_CHANNELS, ModelConfig
from fiery_ros.model.frustum import Frustum
from fiery_ros.model.splat import splat
from fiery_ros.model.warp import align

Stage = Callable[..., Tensor]


class Lift(nn.Module):
    def __init__(self, encode: Stage, config: ModelConfig) -> None:
        super().__init__()
        self.encode, self.bins, self.frustum = encode, config.depth_bins, Frustum.of(config)

    def forward(self, rgb: Tensor, intrinsics: Tensor, ego_from_camera: Tensor) -> Tensor:
        """One frame's images `[N, 3, H, W]`, `[N, 3, 3]` and `[N, 4, 4]` to `[1, C, X, Y]`."""
        return self.splat(self.encode(rgb)[None], intrinsics[None], ego_from_camera[None])

    def splat(self, encoded: Tensor, intrinsics: Tensor, ego_from_camera: Tensor) -> Tensor:
        """A batch of encoded frames, `[B, N, channels, h, w]`, to `[B, C, X, Y]`."""
        encoded = encoded.permute(0, 1, 3, 4, 2)
        depth, context = encoded[..., : self.bins].softmax(-1), encoded[..., self.bins :]
        return splat(depth, context, intrinsics, ego_from_camera, self.frustum).permute(0, 3, 1, 2)


class Fuse(nn.Module):
    def __init__(self, temporal: Stage) -> None:
        super().__init__()
        self.temporal = temporal

    def forward(self, next_from_this: Tensor, affines: Tensor, *bevs: Tensor) -> Tensor:
        """The motion, its affines and T lifted frames to the present state."""
        return self.temporal(next_from_this, *align(bevs, affines))


def assemble(parts: Mapping[str, Stage], config: ModelConfig) -> dict[str, Stage]:
    """Stages from the parts in `config.parts`, which may be modules or compiled already."""
    stages: dict[str, Stage] = {"lift": Lift(parts["encode"], config)}
    if "temporal" in parts:
        stages["fuse"] = Fuse(parts["temporal"])
    return stages | {name: parts[name] for name in ("present", "forecast") if name in parts}


def example_inputs(
    name: str,
    config: ModelConfig,
    cameras: int = 1,
    device: torch.device | None = None,
    futures: int = 1,
) -> tuple[Tensor, ...]:
    """Float32 zeros in the shapes that the stage or part `name` takes."""
    images = cameras, 3, *config.image_hw
    bevs = [(1, config.context_channels, *config.grid.shape)] * config.frames
    steps = 1, config.frames - 1
    state = 1, config.state_channels, *config.grid.shape
    shapes: dict[str, list[tuple[int, ...]]] = {
        "encode": [images],
        "lift": [images, (cameras, 3, 3), (cameras, 4, 4)],
        "temporal": [(*steps, MOTION_CHANNELS), *bevs],
        "fuse": [(*steps, MOTION_CHANNELS), (*steps, 6), *bevs],
        "present": [state],
        "forecast": [state, (futures, config.latent_channels)],
    }
    return tuple(torch.zeros(shape, device=device) for shape in shapes[name])
