"""Which bearings the cameras look along, and which cells lie on those."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Camera
from fiery_ros.geometry import Grid
from fiery_ros.prediction.projection import BEARINGS_RAD, HORIZON

if TYPE_CHECKING:  # `fiery inspect` needs no PyTorch.
    from fiery_ros.prediction.prepare import Views

_BEARINGS = len(BEARINGS_RAD)


def covered_cells(views: "Views", grid: Grid) -> NDArray[np.bool_]:
    """`[X, Y]`: true where the cell's bearing from the ego is in a camera's field of view."""
    seen = _seen(views.intrinsics, views.ego_from_camera, views.rgb.shape[-2], views.columns_px)
    return np.asarray(seen.any(0))[_bearing_of_cells(grid)]


def bearings_of(camera: Camera) -> NDArray[np.bool_]:
    """For each of `BEARINGS_RAD`, whether the whole image shows it."""
    lens, columns_px = camera.calibration, np.array([[0, camera.calibration.width]])
    seen = _seen(lens.matrix[None], camera.base_from_camera[None], lens.height, columns_px)
    return np.asarray(seen[0])


def blind_sectors_deg(cameras: Iterable[Camera]) -> list[tuple[float, float]]:
    """Where each starts, and how wide it is."""
    seen = np.any([*map(bearings_of, cameras)], axis=0)
    starts = np.flatnonzero(np.roll(seen, 1) & ~seen) if seen.any() else np.zeros(1, int)
    widths = (int(np.roll(seen, -start).argmax()) or _BEARINGS for start in starts)
    degrees = 360 / _BEARINGS
    return [(start * degrees, width * degrees) for start, width in zip(starts, widths, strict=True)]


def _seen(
    intrinsics: NDArray[np.float64],
    ego_from_camera: NDArray[np.float64],
    rows: int,
    columns_px: NDArray[np.float64],
) -> NDArray[np.bool_]:
    """`[cameras, bearings]`, by each bearing's point on the horizon."""
    pixel_from_ego = intrinsics @ ego_from_camera[:, :3, :3].swapaxes(1, 2)
    u, v, ahead = (pixel_from_ego @ HORIZON.T).swapaxes(0, 1)
    # A camera tilted until the horizon has just left its image still looks along those bearings.
    is_level = np.abs(v - rows / 2 * ahead) <= 2 * rows * ahead
    left, right = columns_px.T[..., None] * ahead
    return np.asarray((u >= left) & (u <= right) & is_level)


@lru_cache
def _bearing_of_cells(grid: Grid) -> NDArray[np.intp]:
    centres_m = grid.centres_m(np.moveaxis(np.indices(grid.shape), 0, -1))
    turns = np.arctan2(centres_m[..., 1], centres_m[..., 0]) / (2 * np.pi)
    bearings: NDArray[np.intp] = np.rint(turns * _BEARINGS).astype(np.intp) % _BEARINGS
    return bearings
