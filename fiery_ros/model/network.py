"""The whole network, in the parts that `stages` puts to work."""

import torch
from torch import Tensor, nn

from fiery_ros.model.config import ModelConfig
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
        # One batch fills a GPU. Step by step, the maps stay in a CPU's cache.
        self.decodes_steps_together = False

    def forward(self, state: Tensor, latent: Tensor) -> Tensor:
        """State `[B, C, X, Y]` and latent `[B, L]` to `[B, 1 + steps, head channels, X, Y]`."""
        futures = [] if self.rollout is None else self.rollout(state, latent)
        if self.decodes_steps_together:
            maps: Tensor = self.decoder(torch.cat([state, *futures]))
            return maps.reshape(-1, len(state), *maps.shape[1:]).transpose(0, 1)
        return torch.stack([self.decoder(step) for step in (state, *futures)], 1)


class Network(nn.Module):
    """Holds the parts that `config` calls for, under the names in `config.parts`.

    `future` is for training alone: it sees the future labels beside the state.
    `imagenet` downloads timm's weights for the backbone.
    """

    def __init__(self, config: ModelConfig, imagenet: bool = False) -> None:
        super().__init__()
        self.config = config
        self.encode = Encoder(config, imagenet)
        if "temporal" in config.parts:
            self.temporal = TemporalModel(config)
        if "present" in config.parts:
            labels = LABEL_CHANNELS * config.future_steps
            self.present = Distribution(config.state_channels, config)
            self.future = Distribution(config.state_channels + labels, config)
        self.forecast = Forecaster(config)
