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
        """States `[B, C, X, Y]` and K latents for each, `[B K, L]`, to the heads' maps.

        Those are `[B K, 1 + steps, head channels, X, Y]`. The present is decoded once for all K.
        """
        count = len(latent) // len(state)
        futures = [] if self.rollout is None else self.rollout(_repeated(state, count), latent)
        steps = state, *futures
        if self.decodes_steps_together:
            present, *later = self.decoder(torch.cat(steps)).split([*map(len, steps)])
        else:
            present, *later = map(self.decoder, steps)
        return torch.stack([_repeated(present, count), *later], 1)


def _repeated(maps: Tensor, count: int) -> Tensor:
    return maps if count == 1 else torch.cat([one for one in maps.split(1) for _ in range(count)])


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
