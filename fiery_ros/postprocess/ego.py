"""Takes the ego out of a prediction: cameras that see its bodywork take it for a vehicle."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Camera
from fiery_ros.geometry import Grid
from fiery_ros.postprocess.grouping import POSITION
from fiery_ros.postprocess.instances import Instances

Corners = tuple[tuple[float, float], ...]  # x and y on the base frame, in metres

_HALF_WIDTH_M = 0.5  # Less than any car's
# Cameras that lie further apart stand beside the road, and not on one vehicle.
_LARGEST_VEHICLE_M = 20.0, 3.5


class EgoOutline:
    def __init__(self, corners_m: Corners, grid: Grid) -> None:
        self._corners_m, self._grid = np.array(corners_m, np.float32).reshape(-1, 2), grid
        cells = np.indices(grid.shape).reshape(2, -1)
        centres_m = grid.centres_m(cells.T)
        is_near = (np.abs(centres_m) <= np.abs(self._corners_m).max(0, initial=0)).all(1)
        self.cells = cells[:, is_near][:, self._holds(centres_m[is_near])]  # [2, N]

    def groups(self, instances: Instances, group_of_cell: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """`[S, groups]`: at every step, those of the vehicles that now have their centres in it.

        They must cover a cell of it too. Two neighbours that were taken for one vehicle do not.
        """
        covering = group_of_cell[0][tuple(self.cells)]
        present = np.unique(covering[covering > 0])
        is_ego = self._holds(self._grid.centres_m(instances.means[0, present, POSITION]))
        return np.isin(instances.ids, instances.ids[0, present[is_ego]])

    def _holds(self, points_m: NDArray[np.float64]) -> NDArray[np.bool_]:
        corners_m = self._corners_m
        inside = (
            len(corners_m) and cv2.pointPolygonTest(corners_m, p, False) >= 0 for p in points_m
        )
        return np.fromiter(inside, bool)


def outline_of(footprint_m: Corners, cameras: Sequence[Camera], grid: Grid) -> EgoOutline:
    """Without a footprint, what surely lies inside the ego: between its cameras and its base."""
    places_m = np.round([camera.base_from_camera[:2, 3] for camera in cameras], 2)
    return _outline(footprint_m, tuple(map(tuple, places_m.tolist())), grid)


@lru_cache(maxsize=16)
def _outline(footprint_m: Corners, cameras_m: Corners, grid: Grid) -> EgoOutline:
    places_m = np.array([(0, 0), *cameras_m])
    if footprint_m or (np.ptp(places_m, axis=0) > _LARGEST_VEHICLE_M).any():
        return EgoOutline(footprint_m, grid)
    core_m = [(x_m, side * _HALF_WIDTH_M) for x_m in places_m[:, 0] for side in (-1, 1)]
    hull_m = cv2.convexHull(np.array([*places_m, *core_m], np.float32))[:, 0]
    return EgoOutline(tuple(map(tuple, hull_m.tolist())), grid)
