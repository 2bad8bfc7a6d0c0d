"""The whole network, and the static-shape stages that engines compile from it."""

import torch
from torch import Tensor, nn

from fiery_ros.model.config import MOTION_CHANNELS, ModelConfig
from fiery_ros.model.decoder import Decoder
from fiery_ros.model.distribution import Distribution
from fiery_ros.model.encoder import Encoder
from fiery_ros.model.rollout import Rollout
from fiery_ros.model.temporal import TemporalModel

# Per future step: segmentation, centreness, offset and flow.
LABEL_CHANNELS = 6


class Forecaster(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.rollout = Rollout(config) if config.future_steps else None
        self.decoder = Decoder(config)

    def forward(self, state: Tensor, latent: Tensor) -> Tensor:
        """State `[B, C, X, Y]` and latent `[B, L]` to `[B, 1 + steps, head channels, X, Y]`."""
        futures = [] if self.rollout is None else self.rollout(state, latent)
        # Step by step, the maps stay in a CPU's cache.
        return torch.stack([self.decoder(step) for step in (state, *futures)], 1)


class Network(nn.Module):
    """Holds the stages that `config` calls for, under the names in `config.stages`.

    `future` is for training alone: it sees the future labels beside the state.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.encode = Encoder(config)
        if "fuse" in config.stages:
            self.fuse = TemporalModel(config)
        if "present" in config.stages:
            labels = LABEL_CHANNELS * config.future_steps
            self.present = Distribution(config.state_channels, config)
            self.future = Distribution(config.state_channels + labels, config)
        self.forecast = Forecaster(config)

    def example_inputs(self, stage: str) -> tuple[Tensor, ...]:
        """Zeros in the shapes that `stage` takes, for a batch of one."""
        config = self.config
        if stage == "encode":
            return (torch.zeros(1, 3, *config.image_hw, dtype=torch.uint8),)
        if stage == "fuse":
            shape = 1, config.context_channels, *config.grid.shape
            motion = torch.zeros(1, config.frames - 1, MOTION_CHANNELS)
            return motion, *(torch.zeros(shape) for _ in range(config.frames))
        state = torch.zeros(1, config.state_channels, *config.grid.shape)
        return (state,) if stage == "present" else (state, torch.zeros(1, config.latent_channels))
