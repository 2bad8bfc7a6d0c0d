"""A prediction's occupancy at moments so close that nothing passes through a vehicle between them.

A cell holds its level times 256, plus its vehicle's number. So a maximum over cells finds the
worst of them and its vehicle at once.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fiery_ros.prediction.result import UNKNOWN, Prediction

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
    """Between two steps, vehicles move along their flow. Other cells have the worse of the two."""
    probability, ids = prediction.probability, prediction.instance_ids
    id_of_number = np.array([0, *(vehicle.id for vehicle in prediction.vehicles)], np.uint16)
    number_of_id = np.zeros(2**16, np.uint8)
    number_of_id[id_of_number] = np.arange(len(id_of_number))

    at_steps = (100 * probability.clip(0) + 0.5).astype(np.uint16)
    at_steps[probability > threshold] += CONFLICT_LEVEL
    at_steps[probability == UNKNOWN] = UNKNOWN_LEVEL
    at_steps <<= 8
    is_vehicle = ids > 0
    still = at_steps * ~is_vehicle
    at_steps[is_vehicle] += number_of_id[ids[is_vehicle]]

    parts = math.ceil(prediction.step_s / MOMENT_S - 1e-6)
    cells = np.empty((1 + parts * (len(ids) - 1), *ids.shape[1:]), np.uint16)
    cells[::parts] = at_steps
    shares = np.arange(1, parts) / parts
    places = [np.array(np.divmod(np.flatnonzero(step), ids.shape[2])) for step in is_vehicle]
    for step in range(len(ids) - 1):
        between = cells[step * parts + 1 : (step + 1) * parts]
        between[:] = np.maximum(still[step], still[step + 1])
        now, then = places[step : step + 2]
        values_now, values_then = at_steps[step][tuple(now)], at_steps[step + 1][tuple(then)]
        moves = np.zeros(now.shape)
        if len(prediction.flow_mps):
            cells_per_mps = prediction.step_s / prediction.grid.resolution_m
            moves = prediction.flow_mps[step][:, now[0], now[1]] * cells_per_mps
        # Back from the next step too, whose vehicles need not be quite where the flow leads.
        numbers = values_now & 255
        means = np.array([np.bincount(numbers, axis * (numbers > 0), 256) for axis in moves])
        means = means / np.bincount(numbers, minlength=256).clip(1)
        _draw(between, now, moves, shares, values_now)
        _draw(between, then, means[:, values_then & 255], shares - 1, values_then)
    return Moments(np.arange(len(cells)) * prediction.step_s / parts, cells, id_of_number)


def _draw(
    maps: NDArray[np.uint16],
    places: NDArray[np.intp],
    moves: NDArray[np.float64],
    shares: NDArray[np.float64],
    values: NDArray[np.uint16],
) -> None:
    """Into each of `maps`, `values` at `places`, moved by that map's share of `moves`."""
    count, cells_x, cells_y = maps.shape
    x, y = np.rint(places[:, None] + shares[:, None] * moves[:, None]).astype(np.intp)
    inside = (x >= 0) & (x < cells_x) & (y >= 0) & (y < cells_y)
    flat = (np.arange(count)[:, None] * cells_x + x) * cells_y + y
    np.maximum.at(maps.reshape(-1), flat[inside], np.broadcast_to(values, flat.shape)[inside])
