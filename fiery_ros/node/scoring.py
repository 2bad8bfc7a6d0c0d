"""The service `~/score_paths`."""

from array import array
from collections.abc import Callable
from importlib import import_module

import numpy as np
from rclpy.node import Node

from fiery_ros.errors import FieryError
from fiery_ros.geometry import NS_PER_S
from fiery_ros.message_fields import Message, frame_name, header, stamp_ns_of
from fiery_ros.node.adapters import new
from fiery_ros.planning.shoot import score_paths
from fiery_ros.prediction.result import Prediction


def serve_scores(node: Node, latest: Callable[[], Prediction | None]) -> None:
    def answer(request: Message, response: Message) -> Message:
        try:
            _score(latest(), node.get_clock().now().nanoseconds, request, response)
            response.success = True
        except FieryError as error:
            response.message = str(error)
        return response

    node.create_service(import_module("fiery_ros.srv").ScorePaths, "~/score_paths", answer)


def _score(prediction: Prediction | None, now_ns: int, request: Message, response: Message) -> None:
    if prediction is None:
        raise FieryError("There is no prediction yet, or none since a jump: see /diagnostics.")
    if (frame := frame_name(request.header.frame_id)) not in ("", prediction.odom_frame):
        raise FieryError(f"The paths are in {frame}: give them in {prediction.odom_frame}.")
    columns, length = (request.x_m, request.y_m, request.yaw_rad), request.poses_per_path
    count, *others = map(len, columns)
    if (
        not length
        or count % length
        or others != [count] * 2
        or len(request.times_s) not in (length, count)
    ):
        raise FieryError(
            f"x_m, y_m and yaw_rad have {[count, *others]} values, and times_s "
            f"{len(request.times_s)}: give each a multiple of poses_per_path, which is {length}."
        )
    times_s = np.asarray(request.times_s)
    late_s = ((stamp_ns_of(request) or now_ns) - prediction.stamp_ns) / NS_PER_S
    scores = score_paths(
        prediction,
        late_s + (times_s if len(times_s) == length else times_s.reshape(-1, length)),
        np.stack(columns, -1).reshape(-1, length, 3),
        [(corner.x, corner.y) for corner in request.footprint.points],
        threshold=request.threshold,
        temperature=request.temperature,
    )
    response.prediction_stamp = header(new, prediction.stamp_ns).stamp
    response.is_clear = scores.is_clear.tolist()
    times = {"conflict_s": scores.conflict_s - late_s, "unknown_s": scores.unknown_s - late_s}
    for name, values in (vars(scores) | times).items():
        setattr(response, name, array(values.dtype.char, values.tobytes()))
