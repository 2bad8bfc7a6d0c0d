"""Predictions, and true boxes, to MarkerArray messages."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fiery_ros.boxes import Boxes
from fiery_ros.geometry import yaw_of
from fiery_ros.message_fields import Factory, Message, header, level_pose, point, vector
from fiery_ros.postprocess.vehicle import Vehicle
from fiery_ros.prediction.result import Prediction

LIFETIME_S = 2
ARROW_SPAN_S = 1.0
MIN_ARROW_M = 0.25
BOX_HEIGHT_M = 1.5  # FIERY predicts no height.
LABEL_HEIGHT_M = 2.5
MIN_LABELLED_MPS = 0.5
MIN_FUTURE_MOVE_M = 1.0

_ARROW, _CUBE, _LINE_STRIP, _TEXT = 0, 1, 4, 9
_DELETE_ALL = 3
_PATH_WIDTH_M = 0.05, 0.2  # At a share of 0 and of 1
_FUTURE_OPACITY = 0.4, 0.15  # At the first and the last step of a certain path
_LINES_PER_GRID = 45  # Text keeps its size in a view that the grid fills.
_BOX_SHADE = 0.55  # White text can be read on it.
_WHITE = 1.0, 1.0, 1.0

# The fields that give one marker its shape.
Shape = dict[str, Any]


def instances(new: Factory, prediction: Prediction) -> Message:
    def box(vehicle: Vehicle) -> Iterator[Shape]:
        yield {
            "type": _CUBE,
            "pose": level_pose(new, _above(vehicle, BOX_HEIGHT_M / 2), vehicle.yaw_rad),
            "scale": vector(new, (vehicle.length_m, vehicle.width_m, BOX_HEIGHT_M)),
            "color": colour(new, np.multiply(vehicle.colour, _BOX_SHADE), 1),
        }

    return _array(new, prediction, "instances", box)


def labels(new: Factory, prediction: Prediction) -> Message:
    height_m = max(prediction.grid.shape) * prediction.grid.resolution_m / _LINES_PER_GRID

    def label(vehicle: Vehicle) -> Iterator[Shape]:
        lines = [str(vehicle.id)]
        if (speed_mps := np.linalg.norm(vehicle.velocity_mps)) >= MIN_LABELLED_MPS:
            lines.append(f"{speed_mps:.1f} m/s")
        yield {
            "type": _TEXT,
            "text": "\n".join(lines),
            "pose": level_pose(new, _above(vehicle, LABEL_HEIGHT_M), 0),
            "scale": vector(new, (height_m / 3, 0, height_m)),  # x is the width of a space.
            "color": colour(new, _WHITE, 1),
        }

    return _array(new, prediction, "labels", label)


def futures(new: Factory, prediction: Prediction) -> Message:
    opacities = np.linspace(*_FUTURE_OPACITY, len(prediction.probability) - 1)

    def footprints(vehicle: Vehicle) -> Iterator[Shape]:
        scale = vector(new, (vehicle.length_m, vehicle.width_m, 0.05))
        for share, (last_m, *later_m) in vehicle.paths:
            for position_m, opacity in zip(later_m, opacities, strict=False):
                dx_m, dy_m, _ = position_m - last_m
                if np.hypot(dx_m, dy_m) >= MIN_FUTURE_MOVE_M:
                    last_m = position_m
                    yield {
                        "type": _CUBE,
                        "pose": level_pose(new, position_m, np.arctan2(dy_m, dx_m)),
                        "scale": scale,
                        "color": colour(new, vehicle.colour, opacity * np.sqrt(share)),
                    }

    return _array(new, prediction, "futures", footprints)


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
    white = colour(new, _WHITE, 0.15)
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
    return replacing(new, stamped, "ground_truth", shapes)


def colour(new: Factory, rgb: Iterable[float], opacity: float) -> Message:
    return new("std_msgs/ColorRGBA", **dict(zip("rgba", map(float, (*rgb, opacity)), strict=True)))


def _above(vehicle: Vehicle, height_m: float) -> NDArray[np.float64]:
    return np.asarray(np.add(vehicle.position_m, (0, 0, height_m)))


def _array(
    new: Factory,
    prediction: Prediction,
    namespace: str,
    shapes_of: Callable[[Vehicle], Iterable[Shape]],
) -> Message:
    """A vehicle's first marker has its id, and each further one 2^16 more."""
    shapes = []
    for vehicle in prediction.vehicles:
        color = colour(new, vehicle.colour, 1)
        for rank, shape in enumerate(shapes_of(vehicle)):
            shapes.append({"id": vehicle.id + (rank << 16), "color": color} | shape)
    stamped = header(new, prediction.stamp_ns, prediction.odom_frame)
    return replacing(new, stamped, namespace, shapes)


def replacing(new: Factory, stamped: Message, namespace: str, shapes: Iterable[Shape]) -> Message:
    """Ids come and go, so each array first takes the last one's markers away."""
    common = {
        "header": stamped,
        "pose": level_pose(new, (0, 0, 0), 0),
        "lifetime": new("builtin_interfaces/Duration", sec=LIFETIME_S),
    }
    markers = [new("visualization_msgs/Marker", action=_DELETE_ALL, **common)]
    markers += [new("visualization_msgs/Marker", ns=namespace, **(common | s)) for s in shapes]
    return new("visualization_msgs/MarkerArray", markers=markers)
