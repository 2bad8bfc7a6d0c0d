"""Forecasts with a known number of vehicles: seeded weights see one in nearly every cell."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from fiery_ros import Predictor
from fiery_ros.datasets.labels import IGNORED, head_targets
from fiery_ros.engines import Engine
from fiery_ros.model.config import ModelConfig
from support import drive

GRID = ModelConfig().grid


def maps(vehicles: int) -> torch.Tensor:
    """As the baseline's forecast stage gives them: `[1, 5, 7, 200, 200]`. Up to 100 vehicles."""
    ids = np.zeros((5, *GRID.shape), np.int32)
    for number, place in enumerate(np.random.default_rng(0).permutation(100)[:vehicles], 1):
        for step, cells in enumerate(ids):
            x, y = place % 5 * 36 + step * (2 + place // 5 % 4), place // 5 * 10 + 3
            cells[x : x + 9, y : y + 4] = number
    targets = torch.from_numpy(head_targets(ids))
    is_vehicle, centreness, moves = targets.where(targets != IGNORED, 0).split([1, 1, 4], 1)
    logits = 8 * is_vehicle - 4
    return torch.cat([-logits, logits, centreness.logit(1e-4), moves], 1)[None]


def grouping(forecast: torch.Tensor) -> Callable[[], object]:
    """All that `Predictor` does with that forecast: maps, ids, footprints, paths and tracks."""
    config = ModelConfig(probabilistic=False)
    bev = torch.zeros(1, config.context_channels, *GRID.shape)
    stages = {"lift": lambda *_: bev, "forecast": lambda *_: forecast}
    predictor = Predictor(engine=Engine(config, stages, "made up", "fp32", forecast.device))
    *_, window = (predictor.add(drive.frame(row)) for row in drive.stamps(config.frames))
    return partial(predictor.forecast, window)
