"""Boxes to instance maps, and those to what the four heads should give."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from fiery_ros.boxes import Boxes
from fiery_ros.geometry import Grid, Pose, invert, level
from fiery_ros.model.warp import affine_of, warp

IGNORED = 255.0  # Offset and flow, where they have no label
_CENTRE_SPREAD_CELLS = 3.0

Ids = NDArray[np.int32]


def rasterise(boxes: Boxes, odom_from_base: Pose, grid: Grid) -> Ids:
    """Corners go to the nearest cell, and the outline counts as inside. Ids must be above 0."""
    ego_from_odom = invert(level(odom_from_base))
    corners_m = boxes.footprints_m() @ ego_from_odom[:2, :3].T + ego_from_odom[:2, 3]
    cells = np.rint((corners_m - (grid.x.lower_m, grid.y.lower_m)) / grid.resolution_m)
    ids = np.zeros(grid.shape, np.int32)
    for vehicle, corners in zip(boxes.ids.tolist(), cells[..., ::-1].astype(np.int32), strict=True):
        cv2.fillPoly(ids, [corners], (vehicle,))
    return ids


def resampled_instances(steps: Sequence[tuple[Boxes, Pose]], grid: Grid) -> Ids:
    """The authors' labels: each step is drawn around its own ego pose, and then warped.

    That moves a parked car by a cell now and then, but the official weights learned from it, and
    the published scores are measured against it.
    """
    present_from_odom = invert(steps[0][1])
    own = np.stack([rasterise(boxes, pose, grid) for boxes, pose in steps])
    affines = np.array([affine_of(present_from_odom @ pose, grid) for _, pose in steps], np.float32)
    warped = warp(torch.from_numpy(own[:, None]).float(), torch.from_numpy(affines), "nearest")
    return warped[:, 0].int().numpy()


def centroids(ids: NDArray[np.integer]) -> dict[int, NDArray[np.float64]]:
    """Each id's mean cell in a map `[X, Y]`."""
    cells = np.argwhere(ids)
    found, member, counts = np.unique(ids[ids != 0], return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(member, axis) for axis in cells.T], 1)
    return dict(zip(found.tolist(), sums / counts[:, None], strict=True))


def head_targets(instances: Ids) -> NDArray[np.float32]:
    """`[S, 6, X, Y]`: whether a vehicle, centreness, and offset and flow in cells."""
    targets = np.full((len(instances), 6, *instances.shape[1:]), IGNORED, np.float32)
    targets[:, 0], targets[:, 1] = instances > 0, 0
    centres = [{i: np.rint(mean) for i, mean in centroids(ids).items()} for ids in instances]
    for ids, target, now, following in zip(
        instances, targets, centres, [*centres[1:], {}], strict=True
    ):
        for vehicle, centre in now.items():
            along_x, along_y = (
                np.exp(-np.square((np.arange(cells) - at) / _CENTRE_SPREAD_CELLS)).astype("f4")
                for cells, at in zip(ids.shape, centre, strict=True)
            )
            np.maximum(target[1], np.outer(along_x, along_y), out=target[1])
            x, y = np.divmod(np.flatnonzero(ids == vehicle), ids.shape[1])
            target[2:4, x, y] = centre[:, None] - (x, y)
            if vehicle in following:
                target[4:6, x, y] = (following[vehicle] - centre)[:, None]
    targets[:, 1][targets[:, 1] < 1e-12] = 0  # Denormal numbers slow a CPU down many times.
    return targets
