"""Predictions, and true boxes, to MarkerArray messages."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from fiery_ros.boxes import Boxes
from fiery_ros.geometry import yaw_of
from fiery_ros.message_fields import Factory, Message, header, level_pose, point, vector
from fiery_ros.postprocess.vehicle import Vehicle
from fiery_ros.prediction.result import Prediction

LIFETIME_S = 2
ARROW_SPAN_S = 1.0
MIN_ARROW_M = 0.25

_ARROW, _CUBE, _LINE_STRIP = 0, 1, 4
_DELETE_ALL = 3
_PATH_WIDTH_M = 0.05, 0.2  # At a share of 0 and of 1

# The fields that give one marker its shape.
Shape = dict[str, Any]


def instances(new: Factory, prediction: Prediction) -> Message:
    def footprint(vehicle: Vehicle) -> Iterator[Shape]:
        yield {
            "type": _CUBE,
            "pose": level_pose(new, vehicle.position_m, vehicle.yaw_rad),
            "scale": vector(new, (vehicle.length_m, vehicle.width_m, 0.2)),
        }

    return _array(new, prediction, "instances", footprint)


def flow(new: Factory, prediction: Prediction) -> Message:
    def arrow(vehicle: Vehicle) -> Iterator[Shape]:
        reach_m = vehicle.velocity_mps * ARROW_SPAN_S
        if np.linalg.norm(reach_m) >= MIN_ARROW_M:  # Not where it is NaN.
            ends = [point(new, vehicle.position_m), point(new, vehicle.position_m + reach_m)]
            yield {"type": _ARROW, "points": ends, "scale": vector(new, (0.3, 0.7, 0))}

    return _array(new, prediction, "flow", arrow)


def trajectories(new: Factory, prediction: Prediction) -> Message:
    def lines(vehicle: Vehicle) -> Iterator[Shape]:
        for share, points_m in vehicle.paths:
            if len(points_m) > 1:
                yield {
                    "type": _LINE_STRIP,
                    "points": [point(new, position_m) for position_m in points_m],
                    "scale": vector(new, (float(np.interp(share, (0, 1), _PATH_WIDTH_M)), 0, 0)),
                }

    return _array(new, prediction, "trajectories", lines)


def ground_truth(new: Factory, stamped: Message, boxes: Boxes) -> Message:
    white = new("std_msgs/ColorRGBA", r=1.0, g=1.0, b=1.0, a=0.35)
    shapes = (
        {
            "id": int(vehicle),
            "type": _CUBE,
            "pose": level_pose(new, pose[:3, 3], yaw_of(pose)),
            "scale": vector(new, size_m),
            "color": white,
        }
        for vehicle, pose, size_m in zip(*boxes, strict=True)
    )
    return _replacing(new, stamped, "ground_truth", shapes)


def _array(
    new: Factory,
    prediction: Prediction,
    namespace: str,
    shapes_of: Callable[[Vehicle], Iterable[Shape]],
) -> Message:
    """A vehicle's first marker has its id, and each further one 2^16 more."""
    shapes = []
    for vehicle in prediction.vehicles:
        color = new("std_msgs/ColorRGBA", **dict(zip("rgb", vehicle.colour, strict=True)), a=0.9)
        for rank, shape in enumerate(shapes_of(vehicle)):
            shapes.append({"id": vehicle.id + (rank << 16), "color": color} | shape)
    stamped = header(new, prediction.stamp_ns, prediction.odom_frame)
    return _replacing(new, stamped, namespace, shapes)


def _replacing(new: Factory, stamped: Message, namespace: str, shapes: Iterable[Shape]) -> Message:
    """Ids come and go, so each array first takes the last one's markers away."""
    common = {
        "header": stamped,
        "pose": level_pose(new, (0, 0, 0), 0),
        "lifetime": new("builtin_interfaces/Duration", sec=LIFETIME_S),
    }
    markers = [new("visualization_msgs/Marker", action=_DELETE_ALL, **common)]
    markers += [new("visualization_msgs/Marker", ns=namespace, **(common | s)) for s in shapes]
    return new("visualization_msgs/MarkerArray", markers=markers)
