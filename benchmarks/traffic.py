"""Forecasts with a known number of vehicles: seeded weights see one in nearly every cell."""

import numpy as np
import torch

from fiery_ros.datasets.labels import IGNORED, head_targets
from fiery_ros.engines.engine import Heads
from fiery_ros.model.config import ModelConfig
from fiery_ros.prediction.instances import follow
from fiery_ros.prediction.readout import read_out
from fiery_ros.prediction.vehicles import measure, vehicles_of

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
    return torch.cat([-8 * is_vehicle + 4, 8 * is_vehicle - 4, centreness.logit(1e-4), moves], 1)[
        None
    ]


def vehicles_in(forecast: torch.Tensor) -> object:
    """Ids of cells, footprints and paths, as the predictor finds them."""
    logits, centreness, *moves = forecast[0].split([2, 1, 2, 2], 1)
    read = read_out(Heads(logits, centreness.sigmoid(), *moves), torch.ones(GRID.shape) > 0, 1.0)
    instances = follow(read.group_sums.numpy())
    footprints = measure(instances, True, GRID, np.eye(4))
    ids = np.arange(1, len(footprints.yaw_rad) + 1, dtype=np.uint16)
    cells = instances.id_of_cell(read.group_of_cell.numpy(), ids)
    return cells, vehicles_of(ids, footprints, [instances], GRID, np.eye(4))
