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

from fiery_ros.geometry import Grid, Pose, motion_from_pose, pose_from_motion


def past_from_present(next_from_this: NDArray[np.floating], grid: Grid) -> NDArray[np.float32]:
    """For motion `[T - 1, 6]`, each past frame's affine `[T - 1, 6]`: a 2x3 matrix, by rows.

    It acts on normalised coordinates, which are ordered (y, x).
    """
    chained, affines = np.eye(4), []
    for motion in reversed(next_from_this):
        chained = pose_from_motion(motion) @ chained
        affines.append(affine_of(chained, grid))
    return np.array(affines[::-1], np.float32)


def affine_of(target_from_source: Pose, grid: Grid) -> list[float]:
    x_m, y_m, *_, yaw_rad = motion_from_pose(target_from_source)
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return [cos, -sin, y_m / grid.y.upper_m, sin, cos, -x_m / grid.x.upper_m]


def align(bevs: Sequence[Tensor], affines: Tensor) -> list[Tensor]:
    """Warp each of T frames `[B, C, X, Y]`, oldest first, once. `affines` is `[B, T - 1, 6]`."""
    return [*(warp(bev, affines[:, frame]) for frame, bev in enumerate(bevs[:-1])), bevs[-1]]


def warp(bev: Tensor, affine: Tensor, mode: str = "bilinear") -> Tensor:
    x, y = (
        (torch.arange(cells, device=affine.device, dtype=torch.float32) + 0.5) * (2 / cells) - 1
        for cells in bev.shape[2:]
    )
    # Not `affine_grid`: a GPU may run its matrix product in TF32, a tenth of a cell off.
    matrix = affine.reshape(-1, 1, 1, 2, 3)
    points = matrix[..., 0] * y[:, None] + matrix[..., 2] + matrix[..., 1] * x[:, None, None]
    # A compiler gets `grid_sample`, even where it traces with tensors on the CPU.
    if mode == "bilinear" and bev.is_cpu and not torch.compiler.is_compiling():
        return _sample_by_rows(bev, points)
    return F.grid_sample(bev, points, mode, align_corners=False)


def _sample_by_rows(bev: Tensor, points: Tensor) -> Tensor:
    """`grid_sample`, for all of a cell's channels at once. On a CPU that is five times as fast."""
    batch, channels, *shape = bev.shape
    cell, weight = torch.arange(batch, dtype=torch.int32)[:, None], torch.ones(1, 1)
    for places, cells in zip(reversed(points.flatten(1, 2).unbind(-1)), shape, strict=True):
        places = (places + 1) * (cells / 2) - 0.5
        sides = torch.stack([places.floor(), places.floor() + 1])
        inside = sides.clamp(0, cells - 1)
        cell = cell.unsqueeze(-3) * cells + inside.int()
        weight = weight.unsqueeze(-3) * (1 - (places - sides).abs()) * (inside == sides)
    corners, weights = (values.view(4, -1).T.contiguous() for values in (cell, weight))
    rows = bev.permute(0, 2, 3, 1).reshape(-1, channels).contiguous()
    sums = F.embedding_bag(corners, rows, mode="sum", per_sample_weights=weights)
    return sums.view(batch, *shape, channels).permute(0, 3, 1, 2)
