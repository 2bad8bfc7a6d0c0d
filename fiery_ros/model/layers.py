"""Building blocks that several stages share."""

from torch import Tensor, nn
from torch.nn import functional as F


class ConvNorm(nn.Module):
    """Convolution, batch norm and, unless `linear`, ReLU."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, *, linear: bool = False
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.linear = linear

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(x))
        return x if self.linear else F.relu(x)


class Bottleneck(nn.Module):
    """A residual block at half width. Given `halve_to` channels, it also halves the map."""

    def __init__(self, channels: int, halve_to: int | None = None) -> None:
        super().__init__()
        narrow = channels // 2
        self.narrow = ConvNorm(channels, narrow)
        self.mix = ConvNorm(narrow, narrow, 3, stride=2 if halve_to else 1)
        self.widen = ConvNorm(narrow, halve_to or channels)
        self.shortcut = ConvNorm(channels, halve_to, linear=True) if halve_to else None

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.widen(self.mix(self.narrow(x)))
        if self.shortcut is not None:
            even = F.pad(x, (0, x.shape[-1] % 2, 0, x.shape[-2] % 2))
            x = self.shortcut(F.max_pool2d(even, 2))
        return x + residual


def spread(values: Tensor, like: Tensor) -> Tensor:
    """`[B, C, 1, 1]` as a constant map of `like`'s size."""
    return values.expand(-1, -1, *like.shape[2:])


def upsample(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0, mode="bilinear")
