"""A prediction's occupancy at moments closer together than its steps.

A cell holds its level times 256, plus its vehicle's number. So a maximum over cells finds the
worst of them and its vehicle at once.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import UNKNOWN
from fiery_ros.prediction.result import Prediction

MOMENT_S = 0.1
# A clear cell's level is its percentage, and a conflict's is that past CONFLICT_LEVEL.
UNKNOWN_LEVEL, CONFLICT_LEVEL = 100, 128
UNKNOWN_CELL = UNKNOWN_LEVEL << 8


class Moments(NamedTuple):
    times_s: NDArray[np.float64]  # [M], evenly spaced from 0 to the horizon
    cells: NDArray[np.uint16]  # [M, X, Y]
    id_of_number: NDArray[np.uint16]  # 0 for number 0


@lru_cache(maxsize=1)  # A planner may ask many times about one prediction.
def moments_of(prediction: Prediction, threshold: float) -> Moments:
    """Every future's vehicles are conflicts, and move from step to step.

    The mean would not do: futures that differ in speed all cross a lane, and no cell is likely.
    """
    probability, futures = prediction.probability, prediction.sampled_ids
    id_of_number = np.array([0, *(vehicle.id for vehicle in prediction.vehicles)], np.uint16)
    number_of_id = np.zeros(2**16, np.uint8)
    number_of_id[id_of_number] = np.arange(len(id_of_number))
    percent = (100 * probability.clip(0) + 0.5).astype(np.uint16)

    flat = np.flatnonzero(futures > 0)
    ids, (future, step, *place) = futures.take(flat), np.unravel_index(flat, futures.shape)
    at, places = (step, *place), np.array(place, np.float32)
    values = (CONFLICT_LEVEL + percent[at]) << 8 | number_of_id[ids]

    still = percent + (probability > threshold) * np.uint16(CONFLICT_LEVEL)
    still[at] = 0
    still[probability == UNKNOWN] = UNKNOWN_LEVEL
    still <<= 8
    parts = math.ceil(prediction.step_s / MOMENT_S - 1e-6)
    cells = np.empty((1 + parts * (len(still) - 1), *still.shape[1:]), np.uint16)
    cells[:-1].reshape(-1, parts, *still.shape[1:])[:] = np.maximum(still[:-1], still[1:])[:, None]
    cells[::parts] = still

    came, goes = _moves(future << 32 | step << 16 | ids, places)
    if len(flow_mps := prediction.flow_mps):  # For a vehicle that the next step has lost
        is_lost = np.isnan(goes[0]) & (step < len(flow_mps))
        lost_step, x, y = (index[is_lost] for index in at)
        goes[:, is_lost] = (
            flow_mps[lost_step, :, x, y].T * prediction.step_s / prediction.grid.resolution_m
        )
    came, goes = np.nan_to_num(came), np.nan_to_num(goes)
    for offset in range(1 - parts, parts):
        moved = np.rint(places + offset / parts * (goes if offset > 0 else came)).astype(np.int32)
        _draw(cells, step * parts + offset, moved, values)
    return Moments(np.arange(len(cells)) * prediction.step_s / parts, cells, id_of_number)


def _moves(keys: NDArray[np.intp], places: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each cell, how far its instance's centre came from the last step, and goes to the next.

    A key is future, step and id. NaN where that step lacks the instance.
    """
    instances, member, counts = np.unique(keys, return_inverse=True, return_counts=True)
    centres = np.array([np.bincount(member, axis) for axis in places]) / counts
    _, earlier, later = np.intersect1d(instances + (1 << 16), instances, True, True)
    moves = np.full((2, *centres.shape), np.nan, np.float32)
    moves[0][:, later] = moves[1][:, earlier] = centres[:, later] - centres[:, earlier]
    return moves.take(member, -1)


def _draw(
    cells: NDArray[np.uint16],
    moment: NDArray[np.intp],
    places: NDArray[np.int32],
    values: NDArray[np.uint16],
) -> None:
    (count, cells_x, cells_y), (x, y) = cells.shape, places
    inside = (moment >= 0) & (moment < count) & (x >= 0) & (x < cells_x) & (y >= 0) & (y < cells_y)
    np.maximum.at(cells.reshape(-1), ((moment * cells_x + x) * cells_y + y)[inside], values[inside])
