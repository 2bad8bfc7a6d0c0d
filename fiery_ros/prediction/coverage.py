"""Which cells lie on a bearing that some camera looks along."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import Grid
from fiery_ros.prediction.prepare import Views

_BEARINGS = 1440


def covered_cells(views: Views, grid: Grid) -> NDArray[np.bool_]:
    """`[X, Y]`: true where the cell's bearing from the ego is in a camera's field of view."""
    rows, columns = views.rgb.shape[-2:]
    bearings_rad = np.arange(_BEARINGS) * (2 * np.pi / _BEARINGS)
    # Each bearing's point on the horizon, projected into each camera.
    horizon = np.stack([np.cos(bearings_rad), np.sin(bearings_rad), np.zeros(_BEARINGS)])
    pixel_from_ego = views.intrinsics @ views.ego_from_camera[:, :3, :3].swapaxes(1, 2)
    u, v, ahead = (pixel_from_ego @ horizon).swapaxes(0, 1)
    # A camera tilted until the horizon has just left its image still looks along those bearings.
    seen = (u >= 0) & (u <= columns * ahead) & (np.abs(v - rows / 2 * ahead) <= 2 * rows * ahead)
    return np.asarray(seen.any(0))[_bearing_of_cells(grid)]


@lru_cache
def _bearing_of_cells(grid: Grid) -> NDArray[np.intp]:
    centres_m = grid.centres_m(np.moveaxis(np.indices(grid.shape), 0, -1))
    turns = np.arctan2(centres_m[..., 1], centres_m[..., 0]) / (2 * np.pi)
    bearings: NDArray[np.intp] = np.rint(turns * _BEARINGS).astype(np.intp) % _BEARINGS
    return bearings
