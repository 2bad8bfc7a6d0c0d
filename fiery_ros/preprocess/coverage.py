"""Which cells lie on the bearings that a frame's views look along."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import Grid
from fiery_ros.preprocess.prepare import Views
from fiery_ros.preprocess.projection import BEARINGS_RAD, HORIZON

_BEARINGS = len(BEARINGS_RAD)


def covered_cells(views: Views, grid: Grid) -> NDArray[np.bool_]:
    """`[X, Y]`: true where the cell's bearing from the ego has its horizon in a view."""
    pixel_from_ego = views.intrinsics @ views.ego_from_camera[:, :3, :3].swapaxes(1, 2)
    u, v, ahead = (pixel_from_ego @ HORIZON.T).swapaxes(0, 1)
    # A camera tilted until the horizon has just left its image still looks along those bearings.
    rows = views.rgb.shape[-2]
    is_level = np.abs(v - rows / 2 * ahead) <= 2 * rows * ahead
    left, right = views.columns_px.T[..., None] * ahead
    seen = (u >= left) & (u <= right) & is_level
    return np.asarray(seen.any(0))[_bearing_of_cells(grid)]


@lru_cache
def _bearing_of_cells(grid: Grid) -> NDArray[np.intp]:
    centres_m = grid.centres_m(np.moveaxis(np.indices(grid.shape), 0, -1))
    turns = np.arctan2(centres_m[..., 1], centres_m[..., 0]) / (2 * np.pi)
    bearings: NDArray[np.intp] = np.rint(turns * _BEARINGS).astype(np.intp) % _BEARINGS
    return bearings
