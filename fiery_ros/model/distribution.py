"""A diagonal Gaussian over futures."""

import torch
from torch import Tensor, nn

from fiery_ros.model.config import ModelConfig
from fiery_ros.model.layers import Bottleneck


class Distribution(nn.Module):
    def __init__(self, inputs: int, config: ModelConfig) -> None:
        super().__init__()
        half = inputs // 2
        self.blocks = nn.Sequential(*(Bottleneck(c, half) for c in (inputs, half, half, half)))
        self.output = nn.Conv2d(half, 2 * config.latent_channels, 1)
        self.log_sigma_range = config.log_sigma_range

    def forward(self, x: Tensor) -> Tensor:
        """`[B, C, X, Y]` to `[B, 2, latent channels]`: the mean, then the log of the deviation."""
        pooled = self.blocks(x).mean((2, 3), keepdim=True)
        mean, log_sigma = self.output(pooled).flatten(1).chunk(2, 1)
        return torch.stack([mean, log_sigma.clamp(*self.log_sigma_range)], 1)
