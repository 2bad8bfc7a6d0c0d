"""Rolls the present state and a latent sample out into future states."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fiery_ros.model.config import ModelConfig
from fiery_ros.model.layers import Bottleneck, ConvNorm

# A GRU's input: it applies a convolution to its own channels followed by those of a map.
Input = Callable[[nn.Conv2d, Tensor], Tensor]


class GruBlock(nn.Module):
    """A convolutional GRU, and the bottlenecks that refine its output."""

    def __init__(self, inputs: int, channels: int, bottlenecks: int) -> None:
        super().__init__()
        self.update = nn.Conv2d(inputs + channels, channels, 3, padding=1)
        self.reset = nn.Conv2d(inputs + channels, channels, 3, padding=1)
        self.proposal = ConvNorm(inputs + channels, channels, 3)
        self.refine = nn.Sequential(*(Bottleneck(channels) for _ in range(bottlenecks)))

    def forward(self, beside: Input, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """One step: the output, and the next hidden state."""
        kept = hidden * (1 - beside(self.reset, hidden).sigmoid())
        proposal = F.relu(self.proposal.norm(beside(self.proposal.conv, kept)))
        hidden = hidden + beside(self.update, hidden).sigmoid() * (proposal - hidden)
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
        first, futures = _constant_input(latent), []
        for _ in range(self.steps):
            beside = first
            for index, block in enumerate(self.blocks):
                x, hidden[index] = block(beside, hidden[index])
                beside = _map_input(x)
            futures.append(x)
        return futures


def _map_input(x: Tensor) -> Input:
    return lambda layer, hidden: layer(torch.cat([x, hidden], 1))


def _constant_input(latent: Tensor) -> Input:
    """Its share of a convolution is the same at each step, and at each cell off the border."""
    shares: dict[nn.Conv2d, Tensor] = {}
    patch, channels = latent[..., None, None].expand(-1, -1, 3, 3), latent.shape[1]

    def beside(layer: nn.Conv2d, hidden: Tensor) -> Tensor:
        if layer not in shares:
            share = F.conv2d(patch, layer.weight[:, :channels], layer.bias, padding=1)
            shares[layer] = _stretched(_stretched(share, 3, hidden), 2, hidden)
        return F.conv2d(hidden, layer.weight[:, channels:], padding=1) + shares[layer]

    return beside


def _stretched(patch: Tensor, axis: int, like: Tensor) -> Tensor:
    first, middle, last = patch.split(1, axis)
    shape = [*middle.shape]
    shape[axis] = like.shape[axis] - 2
    return torch.cat([first, middle.expand(shape), last], axis)
