"""Measures each instance: footprint, velocity and path, in metres in the odometry frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import Grid, Pose, wrapped, yaw_of
from fiery_ros.postprocess.futures import distinct_paths
from fiery_ros.postprocess.grouping import FLOW, POSITION, PRODUCTS
from fiery_ros.postprocess.instances import Instances
from fiery_ros.postprocess.vehicle import Vehicle


class Footprints(NamedTuple):
    """One row for each vehicle."""

    position_m: NDArray[np.float64]  # [3]
    velocity_mps: NDArray[np.float64]  # [3], or NaN
    yaw_rad: NDArray[np.float64]
    size_m: NDArray[np.float64]  # Length and width


def measure(instances: Instances, has_flow: bool, grid: Grid, odom_from_ego: Pose) -> Footprints:
    """The instances of step 0, in the order of their ids. Their flow is in m/s."""
    present = instances.means[0, instances.ids[0] > 0]
    velocities_mps = present[:, FLOW] if has_flow else np.full((len(present), 2), np.nan)

    # The footprint is the rectangle with the cells' second moments. A side s has variance s^2 / 12.
    centroids = present[:, POSITION]
    moments = present[:, PRODUCTS][:, [[0, 1], [1, 2]]] - centroids[:, None] * centroids[..., None]
    # Rounded, or the noise of that difference would turn a square footprint at random.
    variances, axes = np.linalg.eigh(moments.round(8) * grid.resolution_m**2)
    # The long axis has two ends: the front is the one it moves towards, or else the ego's way.
    long_axes = axes[:, :, 1]
    forward = np.nan_to_num(velocities_mps) + np.array([1e-3, 0])
    long_axes *= np.where((long_axes * forward).sum(1, keepdims=True) < 0, -1, 1)

    odom_from_plane = odom_from_ego[:3, :2]
    return Footprints(
        grid.centres_m(centroids) @ odom_from_plane.T + odom_from_ego[:3, 3],
        velocities_mps @ odom_from_plane.T,
        wrapped(np.arctan2(long_axes[:, 1], long_axes[:, 0]) + yaw_of(odom_from_ego)),
        np.sqrt(12 * variances + grid.resolution_m**2)[:, ::-1],
    )


def vehicles_of(
    ids: NDArray[np.uint16],
    footprints: Footprints,
    futures: Sequence[Instances],
    grid: Grid,
    odom_from_ego: Pose,
) -> tuple[Vehicle, ...]:
    """Each path starts at its footprint, and moves as the instance does in one of `futures`."""
    cells = np.full((len(ids), len(futures), len(futures[0].ids), 2), np.nan)
    for future, (numbers, means) in enumerate(futures):
        steps, groups = np.nonzero((numbers > 0) & (numbers <= len(ids)))
        cells[numbers[steps, groups] - 1, future, steps] = means[steps, groups, POSITION]
    moves_m = (cells - cells[:, :, :1]) * grid.resolution_m @ odom_from_ego[:3, :2].T
    return tuple(
        map(
            Vehicle,
            ids.tolist(),
            distinct_paths(footprints.position_m[:, None, None] + moves_m),
            footprints.yaw_rad.tolist(),
            *footprints.size_m.T.tolist(),
            footprints.velocity_mps,
        )
    )
