"""Rolls the present state and a latent sample out into future states."""

import torch
from torch import Tensor, nn

from fiery_ros.model.config import ModelConfig
from fiery_ros.model.layers import Bottleneck, ConvNorm, spread


class GruBlock(nn.Module):
    """A convolutional GRU, and the bottlenecks that refine its output."""

    def __init__(self, inputs: int, channels: int, bottlenecks: int) -> None:
        super().__init__()
        self.update = nn.Conv2d(inputs + channels, channels, 3, padding=1)
        self.reset = nn.Conv2d(inputs + channels, channels, 3, padding=1)
        self.proposal = ConvNorm(inputs + channels, channels, 3)
        self.refine = nn.Sequential(*(Bottleneck(channels) for _ in range(bottlenecks)))

    def forward(self, x: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """One step: the output, and the next hidden state."""
        both = torch.cat([x, hidden], 1)
        kept = hidden * (1 - self.reset(both).sigmoid())
        proposal = self.proposal(torch.cat([x, kept], 1))
        hidden = hidden + self.update(both).sigmoid() * (proposal - hidden)
        return self.refine(hidden), hidden


class Rollout(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        channels = config.state_channels
        widths = [config.latent_channels] + [channels] * (config.gru_blocks - 1)
        self.blocks = nn.ModuleList(
            GruBlock(inputs, channels, config.bottlenecks_per_gru) for inputs in widths
        )
        self.steps = config.future_steps

    def forward(self, state: Tensor, latent: Tensor) -> list[Tensor]:
        """State `[B, C, X, Y]` and latent `[B, L]` to one state per future step."""
        hidden = [state] * len(self.blocks)
        latent_map = spread(latent[..., None, None], state)
        futures = []
        for _ in range(self.steps):
            x = latent_map
            for index, block in enumerate(self.blocks):
                x, hidden[index] = block(x, hidden[index])
            futures.append(x)
        return futures
