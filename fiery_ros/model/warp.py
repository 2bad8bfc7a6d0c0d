"""Moves past bird's-eye features to the present ego pose, as the weights learned it.

That is not quite the rigid motion: it rotates in normalised coordinates, which shears a non-square
grid; it shifts sideways with the opposite sign; and it chains steps oldest-leftmost. The temporal
stage was trained on exactly these inputs, so each quirk is kept.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.geometry import Grid, motion_from_pose, pose_from_motion


def align(bevs: Sequence[Tensor], next_from_this: NDArray[np.floating], grid: Grid) -> list[Tensor]:
    """Warp each of T frames `[B, C, X, Y]`, oldest first, once. Motion is `[B, T - 1, 6]`."""
    aligned = []
    for frame, bev in enumerate(bevs[:-1]):
        affine = np.stack([_sampling_affine(motions[frame:], grid) for motions in next_from_this])
        points = F.affine_grid(torch.from_numpy(affine).to(bev), [*bev.shape], align_corners=False)
        aligned.append(F.grid_sample(bev, points, align_corners=False))
    return [*aligned, bevs[-1]]


def _sampling_affine(motions: NDArray[np.floating], grid: Grid) -> NDArray[np.float64]:
    """From present to past normalised coordinates, which are ordered (y, x)."""
    chained = np.eye(4)
    for motion in motions:
        chained = chained @ pose_from_motion(motion)
    x_m, y_m, *_, yaw_rad = motion_from_pose(chained)
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.array([[cos, -sin, y_m / grid.y.upper_m], [sin, cos, -x_m / grid.x.upper_m]])
