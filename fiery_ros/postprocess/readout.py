"""Turns the heads into a prediction's maps. All that touches every cell is done on their device."""

from typing import NamedTuple

import torch
from torch import Tensor

from fiery_ros.engines.engine import Heads
from fiery_ros.geometry import UNKNOWN
from fiery_ros.model.config import VEHICLE_ABOVE
from fiery_ros.postprocess.grouping import group


class Maps(NamedTuple):
    """The widest types come first, as `download` wants. `rows_of_futures` explains the groups."""

    group_sums: Tensor  # Of `Groups`, with flow in m/s
    probability: Tensor  # [S, X, Y]
    flow_mps: Tensor  # [S - 1, 2, X, Y], or no steps
    group_of_cell: Tensor
    is_finite: Tensor  # Whether the heads were


def read_out(heads: Heads, covered: Tensor, mps_per_flow: float) -> Maps:
    """Of several futures, the maps are the mean's, and the groups are the mean's and each one's."""
    is_finite = torch.stack([head.sum() for head in heads if head is not None]).isfinite().all()
    segmentation, centreness, offset, flow = heads
    probability, steps = segmentation.diff(dim=-3).sigmoid(), segmentation.shape[-4]
    if segmentation.dim() == 5:
        # Offset and flow mean nothing in a future that has no vehicle on the cell.
        weight = (probability + 1e-6) / (probability + 1e-6).sum(0)
        probability, centreness = (_rows(maps.mean(0), maps) for maps in (probability, centreness))
        offset = _rows((offset * weight).sum(0), offset)
        flow = None if flow is None else _rows((flow * weight).sum(0), flow)

    is_vehicle = probability > VEHICLE_ABOVE
    # Flow was trained on vehicle cells only, and never on the last step.
    flow_mps = offset[:0] if flow is None else flow[:-1] * (is_vehicle[:-1] * mps_per_flow)
    groups = group(is_vehicle[:, 0], centreness[:, 0], offset, flow_mps)
    known = probability[:steps, 0].where(is_vehicle[:steps, 0] | covered, UNKNOWN)
    mean_flow_mps = flow_mps[: steps - 1].clone()  # Or it would keep that of every future.
    return Maps(groups.sums, known, mean_flow_mps, groups.of_cell, is_finite)


def rows_of_futures(rows: int, future_steps: int) -> list[list[int]]:
    """Where the groups' steps lie: the mean's first. All share row 0, and so the present's ids."""
    starts = range(1, rows, future_steps) if future_steps else [1]
    return [[0, *range(start, start + future_steps)] for start in starts]


def _rows(mean: Tensor, futures: Tensor) -> Tensor:
    return torch.cat([mean, *futures[:, 1:]])
