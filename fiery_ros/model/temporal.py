"""Fuses aligned frames into the present state."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fiery_ros.model.config import MOTION_CHANNELS, ModelConfig
from fiery_ros.model.layers import ConvNorm, spread


class TemporalBlock(nn.Module):
    """A causal 3D block two frames deep, which makes T - 1 frames of T.

    Those are the only time slices that reach the present, and none of them touches the padding in
    time, so each 2x3x3 convolution is a 2D one over two frames' channels.
    """

    def __init__(self, inputs: int, outputs: int, pools_globally: bool) -> None:
        super().__init__()
        half, pooled = inputs // 2, inputs // 3 if pools_globally else 0
        self.across_narrow = ConvNorm(inputs, half)
        self.across = ConvNorm(2 * half, half, 3)
        self.within_narrow = ConvNorm(inputs, half)
        self.within = ConvNorm(half, half, 3)
        self.pointwise = ConvNorm(inputs, half)
        self.pooled = ConvNorm(inputs, pooled) if pools_globally else None
        self.merge = ConvNorm(3 * half + pooled, outputs)
        self.shortcut = (
            nn.Identity() if inputs == outputs else ConvNorm(inputs, outputs, linear=True)
        )

    def forward(self, frames: Sequence[Tensor]) -> list[Tensor]:
        narrowed = pairwise(self.across_narrow(frame) for frame in frames)
        means = pairwise(frame.mean((2, 3), keepdim=True) for frame in frames)
        fused = []
        for frame, narrowed_pair in zip(frames[1:], narrowed, strict=True):
            paths = [
                self.across(torch.cat(narrowed_pair, 1)),
                self.within(self.within_narrow(frame)),
                self.pointwise(frame),
            ]
            if self.pooled is not None:
                before, now = next(means)
                paths.append(spread(self.pooled((before + now) / 2), frame))
            fused.append(self.shortcut(frame) + self.merge(torch.cat(paths, 1)))
        return fused


class TemporalModel(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.uses_motion = config.uses_motion
        widths = [config.context_channels + MOTION_CHANNELS * config.uses_motion]
        widths += [config.temporal_channels] * (config.frames - 1)
        self.blocks = nn.Sequential(
            *(TemporalBlock(*pair, config.pools_globally) for pair in pairwise(widths))
        )

    def forward(self, next_from_this: Tensor, *aligned: Tensor) -> Tensor:
        """Motion `[B, T - 1, 6]` and T frames `[B, C, X, Y]`, oldest first, to the state."""
        frames = list(aligned)
        if self.uses_motion:
            # Each frame gets the motion that led to it; the oldest gets none.
            motions = F.pad(next_from_this, (0, 0, 1, 0))[..., None, None].unbind(1)
            frames = [
                torch.cat([frame, spread(motion, frame)], 1)
                for frame, motion in zip(frames, motions, strict=True)
            ]
        state: Tensor = self.blocks(frames)[0]
        return state
