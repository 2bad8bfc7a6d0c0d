"""The way from images to the heads' maps, over stages that a backend has compiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.model.config import ModelConfig
from fiery_ros.model.stages import Stage
from fiery_ros.model.training_rig import TrainingRig
from fiery_ros.model.warp import past_from_present
from fiery_ros.transfer import upload

Floats = NDArray[np.floating]


class Heads(NamedTuple):
    """The network's output, `[..., steps, channels, X, Y]`. Offset and flow are in cells."""

    segmentation: Tensor
    centreness: Tensor
    offset: Tensor
    flow: Tensor | None = None


@dataclass(frozen=True)
class Engine:
    """Its results lie on `device`, and no call waits for them."""

    config: ModelConfig
    stages: Mapping[str, Stage]
    backend: str
    precision: str
    device: torch.device
    passed_over: tuple[str, ...] = ()  # Why `auto` did not take each better engine
    rig: TrainingRig = TrainingRig()

    @property
    def description(self) -> str:
        return describe(self.backend, self.precision, self.device)

    def lift(self, rgb: Tensor, intrinsics: Floats, ego_from_camera: Floats) -> Tensor:
        """One frame's N prepared images, uint8 `[N, 3, H, W]`, to features `[1, C, X, Y]`."""
        calibration = self._upload(intrinsics), self._upload(ego_from_camera)
        return self.stages["lift"](upload(rgb, self.device), *calibration)

    def fuse(self, bevs: Sequence[Tensor], next_from_this: Floats) -> Tensor:
        """T lifted frames, oldest first, and the motion `[T - 1, 6]` between them to the state."""
        if "fuse" not in self.stages:
            return bevs[-1]
        affines = past_from_present(next_from_this, self.config.grid)
        return self.stages["fuse"](*self._upload(np.array([[next_from_this], [affines]])), *bevs)

    def latent(self, state: Tensor, noise: Floats | None = None) -> Tensor:
        """The mean, or the draws for standard normal `noise`, `[L]` or `[K, L]`."""
        if "present" not in self.stages:
            return state.new_zeros(1, self.config.latent_channels)
        mean, log_sigma = self.stages["present"](state).unbind(1)
        return mean if noise is None else mean + log_sigma.exp() * self._upload(noise)

    def forecast(self, state: Tensor, noise: Floats | None = None) -> Heads:
        """For `noise` of `[K, L]`, the heads have K futures in front."""
        maps = self.stages["forecast"](state, self.latent(state, noise))
        maps = maps[0] if noise is None or noise.ndim == 1 else maps
        heads = Heads(*torch.split(maps, [*self.config.head_channels.values()], dim=-3))
        return heads._replace(centreness=heads.centreness.sigmoid())

    def _upload(self, values: Floats) -> Tensor:
        return upload(values.astype(np.float32), self.device)


def describe(backend: str, precision: str, device: torch.device) -> str:
    return f"{backend} in {precision} on {device}"
