"""Predictions, and true boxes, to MarkerArray messages."""

import colorsys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fiery_ros.boxes import Boxes
from fiery_ros.geometry import yaw_of
from fiery_ros.messages.fields import Factory, Message, header, level_pose, point, vector
from fiery_ros.prediction.result import Prediction, Vehicle

LIFETIME_S = 2
ARROW_SPAN_S = 1.0
MIN_ARROW_M = 0.25

_ARROW, _CUBE, _LINE_STRIP = 0, 1, 4
_DELETE_ALL = 3
_GOLDEN_RATIO = 0.618034

# The fields that give one vehicle's marker its shape, or None for no marker.
Shape = dict[str, Any] | None


def instances(new: Factory, prediction: Prediction) -> Message:
    def footprint(vehicle: Vehicle) -> Shape:
        return {
            "type": _CUBE,
            "pose": level_pose(new, vehicle.position_m, vehicle.yaw_rad),
            "scale": vector(new, (vehicle.length_m, vehicle.width_m, 0.2)),
        }

    return _array(new, prediction, "instances", footprint)


def flow(new: Factory, prediction: Prediction) -> Message:
    def arrow(vehicle: Vehicle) -> Shape:
        reach_m = vehicle.velocity_mps * ARROW_SPAN_S
        if not np.linalg.norm(reach_m) >= MIN_ARROW_M:  # Also where it is NaN.
            return None
        ends = [point(new, vehicle.position_m), point(new, vehicle.position_m + reach_m)]
        return {"type": _ARROW, "points": ends, "scale": vector(new, (0.3, 0.7, 0))}

    return _array(new, prediction, "flow", arrow)


def trajectories(new: Factory, prediction: Prediction) -> Message:
    def line(vehicle: Vehicle) -> Shape:
        if len(vehicle.path_m) < 2:
            return None
        points = [point(new, position_m) for position_m in vehicle.path_m]
        return {"type": _LINE_STRIP, "points": points, "scale": vector(new, (0.2, 0, 0))}

    return _array(new, prediction, "trajectories", line)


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
    new: Factory, prediction: Prediction, namespace: str, shape_of: Callable[[Vehicle], Shape]
) -> Message:
    shapes = []
    for vehicle in prediction.vehicles:
        if shape := shape_of(vehicle):
            red, green, blue = colorsys.hsv_to_rgb(vehicle.id * _GOLDEN_RATIO % 1, 0.75, 1.0)
            color = new("std_msgs/ColorRGBA", r=red, g=green, b=blue, a=0.9)
            shapes.append({"id": vehicle.id, "color": color} | shape)
    stamped = header(new, prediction.stamp_ns, prediction.odom_frame)
    return _replacing(new, stamped, namespace, shapes)


def _replacing(
    new: Factory, stamped: Message, namespace: str, shapes: Iterable[dict[str, Any]]
) -> Message:
    """Ids come and go, so each array first takes the last one's markers away."""
    common = {
        "header": stamped,
        "pose": level_pose(new, (0, 0, 0), 0),
        "lifetime": new("builtin_interfaces/Duration", sec=LIFETIME_S),
    }
    markers = [new("visualization_msgs/Marker", action=_DELETE_ALL, **common)]
    markers += [new("visualization_msgs/Marker", ns=namespace, **(common | s)) for s in shapes]
    return new("visualization_msgs/MarkerArray", markers=markers)
