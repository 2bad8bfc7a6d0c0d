"""Trains the roll-out and the decoder: first to steer, then to fork where vehicles really do."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from timm.optim import Muon
from torch import Tensor

from fiery_ros.datasets.labels import head_targets
from fiery_ros.engines.plan import cpu_precisions
from fiery_ros.model.network import Network
from fiery_ros.training import losses
from fiery_ros.training.forks.steering import renew_first_gru, steered
from fiery_ros.training.forks.variety import best_futures, territories
from fiery_ros.training.forks.windows import Window
from fiery_ros.training.recipe import BALANCE_LEARNING_RATE, GRADIENT_NORM, MUON_WEIGHT_DECAY

_LEARNING_RATE, _DECAY_SHARE = 2e-3, 0.35
_CROPS, _CROP_CELLS = 4, 56
_WHOLE_EVERY = 3  # Steps. A crop does not show how far its vehicles are from the cameras.
_TURNING_SHARE = 0.4  # Of the crops: several times the true share
_FUTURES, _LOT_SHARE = 3, 0.04


def teach(network: Network, windows: Sequence[Window], phase_steps: int) -> Iterator[float]:
    """Changes `network.forecast`, but not its norms' statistics. Yields each step's loss."""
    config, forecast, rng = network.config, network.forecast, np.random.default_rng(0)
    assert forecast.rollout
    renew_first_gru(forecast.rollout, config.state_channels)
    forecast.to(memory_format=torch.channels_last).requires_grad_(True).eval()
    forecast.decodes_steps_together = True
    balance, steps = losses.Balance(config), 2 * phase_steps
    groups = [
        {"params": [*forecast.parameters()]},
        {"params": [*balance.parameters()], "lr": BALANCE_LEARNING_RATE, "weight_decay": 0},
    ]
    optimizer = Muon(groups, _LEARNING_RATE, MUON_WEIGHT_DECAY, nesterov=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (steps - step) / (_DECAY_SHARE * steps))
    )
    places = [
        [(window, middle) for window in windows for middle in getattr(window, kind)]
        for kind in ("moving", "turning")
    ]
    for step in range(steps):
        steers = step < phase_steps
        batch = [windows[int(rng.integers(len(windows)))]]
        if steers or step % _WHOLE_EVERY:
            kinds = rng.random(_CROPS) < (0 if steers else _TURNING_SHARE)
            pools = (places[kind] or places[0] for kind in kinds.tolist())
            picks = (pool[rng.integers(len(pool))] for pool in pools)
            batch = [window.around(middle, _CROP_CELLS) for window, middle in picks]
        maps, targets = (_steering if steers else _forking)(network, batch)
        loss = balance(losses.head_losses(maps, targets, config))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(forecast.parameters(), GRADIENT_NORM)
        optimizer.step()
        schedule.step()
        yield loss.item()


def _steering(network: Network, batch: Sequence[Window]) -> tuple[Tensor, Tensor]:
    noise = torch.zeros(len(batch), 1, network.config.latent_channels)
    steers, cell_m = noise[:, 0, 0].uniform_(-2, 2).tolist(), network.config.grid.resolution_m
    labels = (steered(w.instances, steer, cell_m) for w, steer in zip(batch, steers, strict=True))
    targets = torch.from_numpy(np.stack([*map(head_targets, labels)]))
    return _futures(network, batch, noise)[:, 0], targets


def _forking(network: Network, batch: Sequence[Window]) -> tuple[Tensor, Tensor]:
    noise = torch.randn(len(batch), _FUTURES, network.config.latent_channels)
    maps = _futures(network, batch, noise)
    targets, owners = (
        torch.from_numpy(np.stack([of(window.instances) for window in batch]))
        for of in (head_targets, territories)
    )
    return best_futures(maps, targets, owners, _LOT_SHARE), targets


def _futures(network: Network, batch: Sequence[Window], noise: Tensor) -> Tensor:
    """For standard `noise`, `[B, K, L]`, the maps `[B, K, S, channels, X, Y]`."""
    states = torch.stack([w.state for w in batch]).contiguous(memory_format=torch.channels_last)
    mean, log_sigma = torch.stack([window.present for window in batch]).split(1, 1)
    latents = (mean + log_sigma.exp() * noise).flatten(0, 1)
    with torch.autocast("cpu", torch.bfloat16, enabled="bf16" in cpu_precisions()):
        maps: Tensor = network.forecast(states.float(), latents)
    return maps.float().view(*noise.shape[:2], *maps.shape[1:])
