"""Rolls the present state and a latent sample out into future states."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fiery_ros.model.config import ModelConfig
from fiery_ros.model.layers import Bottleneck, ConvNorm


class GruBlock(nn.Module):
    """A convolutional GRU, and the bottlenecks that refine its output.

    Each convolution takes the input's channels and then the hidden state's. The two shares are
    summed, so that the maps need not be joined.
    """

    def __init__(self, inputs: int, channels: int, bottlenecks: int) -> None:
        super().__init__()
        self.inputs = inputs
        self.update = nn.Conv2d(inputs + channels, channels, 3, padding=1)
        self.reset = nn.Conv2d(inputs + channels, channels, 3, padding=1)
        self.proposal = ConvNorm(inputs + channels, channels, 3)
        self.refine = nn.Sequential(*(Bottleneck(channels) for _ in range(bottlenecks)))

    @property
    def convolutions(self) -> list[nn.Conv2d]:
        return [self.update, self.reset, self.proposal.conv]

    def shares_of(self, x: Tensor) -> list[Tensor]:
        return [
            F.conv2d(x, c.weight[:, : self.inputs], c.bias, padding=1) for c in self.convolutions
        ]

    def forward(self, shares: list[Tensor], hidden: Tensor) -> tuple[Tensor, Tensor]:
        """One step, from the input's shares: the output, and the next hidden state."""

        def add(layer: nn.Conv2d, share: Tensor, state: Tensor) -> Tensor:
            return F.conv2d(state, layer.weight[:, self.inputs :], padding=1) + share

        update, reset, proposal = shares
        kept = hidden * (1 - add(self.reset, reset, hidden).sigmoid())
        proposal = F.relu(self.proposal.norm(add(self.proposal.conv, proposal, kept)))
        hidden = hidden + add(self.update, update, hidden).sigmoid() * (proposal - hidden)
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
        blocks = cast(list[GruBlock], [*self.blocks])
        # The latent's shares are the same at each step, and at each cell off the border.
        patches = blocks[0].shares_of(latent[..., None, None].expand(-1, -1, 3, 3))
        constant = [_stretched(_stretched(patch, 3, state), 2, state) for patch in patches]
        hidden, futures = [state] * len(blocks), []
        for _ in range(self.steps):
            x, hidden[0] = blocks[0](constant, hidden[0])
            for index, block in enumerate(blocks[1:], 1):
                x, hidden[index] = block(block.shares_of(x), hidden[index])
            futures.append(x)
        return futures


def _stretched(patch: Tensor, axis: int, like: Tensor) -> Tensor:
    first, middle, last = patch.split(1, axis)
    shape = [*middle.shape]
    shape[axis] = like.shape[axis] - 2
    return torch.cat([first, middle.expand(shape), last], axis)
