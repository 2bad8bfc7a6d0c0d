"""The way from images to the heads' maps, over stages that a backend has compiled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.model.config import ModelConfig
from fiery_ros.model.splat import splat
from fiery_ros.model.warp import align

# Takes what the network's module of the same name takes, and returns a new float32 tensor.
Stage = Callable[..., Tensor]


class Heads(NamedTuple):
    """The network's output, `[1 + future steps, channels, X, Y]`. Offset and flow are in cells."""

    segmentation: Tensor
    centreness: Tensor
    offset: Tensor
    flow: Tensor | None = None


@dataclass(frozen=True)
class Engine:
    config: ModelConfig
    stages: Mapping[str, Stage]
    backend: str
    precision: str
    device: torch.device

    @property
    def description(self) -> str:
        return f"{self.backend} in {self.precision} on {self.device}"

    def lift(self, rgb: Tensor, intrinsics: Tensor, ego_from_camera: Tensor) -> Tensor:
        """One frame's N prepared images, uint8 `[N, 3, H, W]`, to features `[1, C, X, Y]`."""
        encoded = self.stages["encode"](rgb.to(self.device))[None]
        bins = self.config.depth_bins
        return splat(
            encoded[:, :, :bins].softmax(2),
            encoded[:, :, bins:],
            intrinsics[None].to(self.device),
            ego_from_camera[None].to(self.device),
            self.config,
        )

    def fuse(self, bevs: Sequence[Tensor], next_from_this: NDArray[np.floating]) -> Tensor:
        """T lifted frames, oldest first, and the motion `[T - 1, 6]` between them to the state."""
        if "fuse" not in self.stages:
            return bevs[-1]
        motion = torch.tensor(next_from_this[None], dtype=torch.float32, device=self.device)
        return self.stages["fuse"](motion, *align(bevs, next_from_this[None], self.config.grid))

    def forecast(self, state: Tensor, noise: Tensor | None = None) -> Heads:
        """The mean future or, given standard normal `noise` of the latent's size, that sample."""
        latent = state.new_zeros(1, self.config.latent_channels)
        if "present" in self.stages:
            latent, log_sigma = self.stages["present"](state).unbind(1)
            if noise is not None:
                latent = latent + log_sigma.exp() * noise.to(self.device)
        maps = self.stages["forecast"](state, latent)[0]
        heads = Heads(*torch.split(maps, [*self.config.head_channels.values()], dim=1))
        return heads._replace(centreness=heads.centreness.sigmoid())
