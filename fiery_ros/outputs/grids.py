"""Predictions to OccupancyGrid messages."""

import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import NS_PER_S, UNKNOWN, Pose, yaw_of
from fiery_ros.message_fields import Factory, Message, header, level_pose
from fiery_ros.planning.costmap import costmap_of
from fiery_ros.prediction.result import Prediction

SPEED_UNIT_MPS = 0.5


def occupancy(new: Factory, prediction: Prediction, step: int) -> Message:
    """Its `map_load_time` is the time that it is for."""
    grid = _grid(new, prediction, prediction.percent[step])
    for_ns = prediction.stamp_ns + round(step * prediction.step_s * NS_PER_S)
    grid.info.map_load_time = header(new, for_ns).stamp
    return grid


def swept(new: Factory, prediction: Prediction) -> Message:
    return _grid(new, prediction, prediction.percent.max(0))


def costmap(new: Factory, prediction: Prediction) -> Message:
    corner, cells = costmap_of(prediction)
    return _grid(new, prediction, cells, corner)


def speed(new: Factory, prediction: Prediction) -> Message:
    units = np.rint(np.hypot(*prediction.flow_mps[0]) / SPEED_UNIT_MPS).clip(max=100)
    units[prediction.percent[0] == UNKNOWN] = UNKNOWN
    return _grid(new, prediction, units.astype(np.int8))


def map_info(
    new: Factory, prediction: Prediction, shape: tuple[int, ...], corner: Pose | None = None
) -> Message:
    corner = prediction.odom_from_corner if corner is None else corner
    width, height = shape
    return new(
        "nav_msgs/MapMetaData",
        map_load_time=header(new, prediction.stamp_ns).stamp,
        resolution=float(prediction.grid.resolution_m),
        width=width,
        height=height,
        origin=level_pose(new, corner[:3, 3], yaw_of(corner)),
    )


def row_major(cells: NDArray[np.generic]) -> NDArray[np.generic]:
    """`[x, y]` to OccupancyGrid's order, `y * width + x`."""
    return cells.T.ravel()


def _grid(
    new: Factory, prediction: Prediction, cells: NDArray[np.int8], corner: Pose | None = None
) -> Message:
    return new(
        "nav_msgs/OccupancyGrid",
        header=header(new, prediction.stamp_ns, prediction.odom_frame),
        info=map_info(new, prediction, cells.shape, corner),
        data=row_major(cells),
    )
