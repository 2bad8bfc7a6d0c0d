"""One state to the heads' maps, through a U-Net on ResNet-18's first three layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fiery_ros.model.config import ModelConfig
from fiery_ros.model.layers import ConvNorm, upsample


class ResidualBlock(nn.Module):
    """ResNet's basic block. One that widens also halves the map."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first = ConvNorm(inputs, outputs, 3, stride)
        self.second = ConvNorm(outputs, outputs, 3, linear=True)
        self.shortcut = (
            nn.Identity() if stride == 1 else ConvNorm(inputs, outputs, 1, stride, linear=True)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.second(self.first(x)) + self.shortcut(x))


class Decoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        channels = config.state_channels
        fine, middle, coarse = config.decoder_channels
        self.stem = ConvNorm(channels, fine, 7, stride=2)
        self.down = nn.ModuleList(
            nn.Sequential(ResidualBlock(inputs, outputs), ResidualBlock(outputs, outputs))
            for inputs, outputs in [(fine, fine), (fine, middle), (middle, coarse)]
        )
        self.up = nn.ModuleList(
            ConvNorm(inputs, outputs, linear=True)
            for inputs, outputs in [(coarse, middle), (middle, fine), (fine, channels)]
        )
        self.heads = nn.ModuleDict(
            {
                name: nn.Sequential(ConvNorm(channels, channels, 3), nn.Conv2d(channels, width, 1))
                for name, width in config.head_channels.items()
            }
        )

    def forward(self, state: Tensor) -> Tensor:
        """`[B, C, X, Y]` to the heads' channels in `head_channels`' order, before any sigmoid."""
        skips, x = [state], self.stem(state)
        for layer in self.down:
            x = layer(x)
            skips.append(x)
        for project, skip in zip(self.up, reversed(skips[:-1]), strict=True):
            # Projection commutes with upsampling, and costs a quarter before it.
            x = upsample(project(x)) + skip
        return torch.cat([head(x) for head in self.heads.values()], 1)
