"""FIERY's IoU and video panoptic quality, and the error of the vehicles' paths."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fiery_ros.datasets.labels import centroids
from fiery_ros.geometry import Axis, Grid

NEAR_M = 15.0  # To each side of the ego
Maps = NDArray[np.integer]


class Forecast(NamedTuple):
    """`[S, X, Y]`. A vehicle cell has no id if its step has no centre."""

    is_vehicle: NDArray[np.bool_]
    ids: Maps


class Match(NamedTuple):
    true_id: int
    our_id: int
    iou: float


def matches(ours: Maps, true: Maps) -> tuple[list[Match], int]:
    """The pairs of one step that overlap by more than half, and how many instances both have."""
    our_areas, true_areas = (_areas(ids[ids > 0]) for ids in (ours, true))
    both = (ours > 0) & (true > 0)
    found = []
    for pair, shared in _areas(true[both].astype(np.int64) << 32 | ours[both]).items():
        true_id, our_id = divmod(pair, 1 << 32)
        if (iou := shared / (true_areas[true_id] + our_areas[our_id] - shared)) > 0.5:
            found.append(Match(true_id, our_id, iou))
    return found, len(our_areas) + len(true_areas)


def _areas(ids: Maps) -> dict[int, int]:
    found, counts = np.unique(ids, return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


@dataclass
class Overlap:
    """IoU and VPQ, in percent, over all steps of all that was added."""

    shared_cells: int = 0
    either_cells: int = 0
    matched_iou: float = 0.0
    instances: int = 0  # Ours and the true ones: 2 TP + FP + FN

    def add(self, forecast: Forecast, true: Maps) -> None:
        self.shared_cells += int((forecast.is_vehicle & (true > 0)).sum())
        self.either_cells += int((forecast.is_vehicle | (true > 0)).sum())
        our_id_of: dict[int, int] = {}
        for step in zip(forecast.ids, true, strict=True):
            found, instances = matches(*step)
            self.instances += instances
            for true_id, our_id, iou in found:  # A changed id is one FP and one FN.
                self.matched_iou += iou * (our_id_of.get(true_id, our_id) == our_id)
                our_id_of[true_id] = our_id

    @property
    def iou(self) -> float:
        return 100 * self.shared_cells / max(self.either_cells, 1)

    @property
    def vpq(self) -> float:
        return 100 * self.matched_iou / max(self.instances / 2, 1)


@dataclass
class PathErrors:
    """In cells, for each vehicle that is matched now and labelled at every future step."""

    errors: list[list[float]] = field(default_factory=list)

    def add(self, ours: Maps, true: Maps) -> None:
        our_steps, true_steps = ([*map(centroids, ids)] for ids in (ours, true))
        for true_id, our_id, _ in matches(ours[0], true[0])[0]:
            if len(true) > 1 and all(true_id in step for step in true_steps):
                place, errors = our_steps[0][our_id], []
                for our_step, true_step in zip(our_steps[1:], true_steps[1:], strict=True):
                    # A path that ends stays where it was, so that losing a vehicle is no gain.
                    place = our_step.get(our_id, place)
                    errors.append(float(np.linalg.norm(place - true_step[true_id])))
                self.errors.append(errors)


def _near(axis: Axis) -> slice:
    ends = (round((end_m - axis.lower_m) / axis.resolution_m) for end_m in (-NEAR_M, NEAR_M))
    return slice(*(max(end, 0) for end in ends))


class Scores:
    def __init__(self, grid: Grid) -> None:
        self._whole, self._near, self._paths = Overlap(), Overlap(), PathErrors()
        self._cell_m, self._windows = grid.resolution_m, 0
        self._near_cells = slice(None), _near(grid.x), _near(grid.y)

    def add(self, forecast: Forecast, true: Maps) -> None:
        near = self._near_cells
        self._windows += 1
        self._whole.add(forecast, true)
        self._near.add(Forecast(forecast.is_vehicle[near], forecast.ids[near]), true[near])
        self._paths.add(forecast.ids, true)

    def report(self) -> dict[str, float | None]:
        errors_m = np.array(self._paths.errors) * self._cell_m
        return {
            "iou": self._whole.iou,
            "vpq": self._whole.vpq,
            "iou_near": self._near.iou,
            "vpq_near": self._near.vpq,
            "ade_m": float(errors_m.mean()) if len(errors_m) else None,
            "fde_m": float(errors_m[:, -1].mean()) if len(errors_m) else None,
            "paths": len(errors_m),
            "windows": self._windows,
        }
