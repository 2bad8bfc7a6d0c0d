"""Rigid poses and the bird's-eye grid.

A pose named `target_from_source` is a float64 4x4 matrix that takes points in `source` to `target`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

Pose = NDArray[np.float64]

NS_PER_S = 1_000_000_000
UNKNOWN = -1  # The value of a cell that no camera faces
# From x right, y down, z forward to x forward, y left, z up.
BODY_FROM_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])


def make_pose(rotation: Rotation, translation_m: ArrayLike) -> Pose:
    pose = np.eye(4)
    pose[:3, :3] = rotation.as_matrix()
    pose[:3, 3] = translation_m
    return pose


def planar_pose(x_m: float, y_m: float, yaw_rad: float = 0.0, z_m: float = 0.0) -> Pose:
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.array([[cos, -sin, 0, x_m], [sin, cos, 0, y_m], [0, 0, 1, z_m], [0, 0, 0, 1]])


def is_rigid(pose: Pose) -> bool:
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        return False
    rotation = pose[:3, :3]
    orthonormal = np.abs(rotation.T @ rotation - np.eye(3)).max() < 1e-3
    return bool(orthonormal and np.linalg.det(rotation) > 0 and (pose[3] == (0, 0, 0, 1)).all())


def invert(pose: Pose) -> Pose:
    inverse = np.eye(4)
    inverse[:3, :3] = pose[:3, :3].T
    inverse[:3, 3] = -pose[:3, :3].T @ pose[:3, 3]
    return inverse


def yaw_of(pose: Pose) -> float:
    """The heading of the pose's x axis, in radians."""
    return float(np.arctan2(pose[1, 0], pose[0, 0]))


def wrapped(angles_rad: ArrayLike) -> NDArray[np.float64]:
    """Into -pi to pi."""
    return np.asarray(np.add(angles_rad, np.pi) % (2 * np.pi) - np.pi)


def level(pose: Pose) -> Pose:
    """The same position and heading, without roll and pitch."""
    return planar_pose(pose[0, 3], pose[1, 3], yaw_of(pose), pose[2, 3])


def motion_from_pose(pose: Pose) -> NDArray[np.float64]:
    """The network's form of a relative pose: (x, y, z, rx, ry, rz) with R = Rx Ry Rz."""
    return np.concatenate([pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_euler("XYZ")])


def pose_from_motion(motion: NDArray[np.floating]) -> Pose:
    return make_pose(Rotation.from_euler("XYZ", motion[3:]), motion[:3])


@dataclass(frozen=True)
class Axis:
    """Evenly spaced cells from `lower_m`. A partial cell before `upper_m` does not count."""

    lower_m: float
    upper_m: float
    resolution_m: float

    @property
    def cells(self) -> int:
        return int((self.upper_m - self.lower_m) / self.resolution_m)


@dataclass(frozen=True)
class Grid:
    """Square cells around the ego. Arrays on it are indexed `[x, y]`: forward, then left.

    Output cell i is centred on `lower + i * resolution`, half a cell off the splat's cell i,
    because that is how the training labels were rounded.
    """

    x: Axis
    y: Axis

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.cells, self.y.cells

    @property
    def resolution_m(self) -> float:
        return self.x.resolution_m

    @property
    def ego_from_corner(self) -> Pose:
        half_m = self.resolution_m / 2
        return planar_pose(self.x.lower_m - half_m, self.y.lower_m - half_m)

    def centres_m(self, cells: NDArray[np.number]) -> NDArray[np.float64]:
        """Ego-frame positions of whole or fractional cell indices, `[..., 2]`."""
        lower_m = np.array([self.x.lower_m, self.y.lower_m])
        return np.asarray(lower_m + cells * self.resolution_m, np.float64)
