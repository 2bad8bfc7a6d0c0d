"""rclpy's messages, tf2_ros and cv_bridge, in the form that `inputs/` takes."""

from array import array
from contextlib import redirect_stderr
from functools import cache
from importlib import import_module
from io import StringIO
from typing import Any

import numpy as np
from rclpy.duration import Duration
from rclpy.time import Time
from tf2_ros import Buffer, TransformException

from fiery_ros.errors import FieryError, first_line
from fiery_ros.geometry import Pose
from fiery_ros.inputs.images import Pixels, is_plain, unpack_pixels
from fiery_ros.inputs.pipeline import RosAdapters
from fiery_ros.inputs.poses import TF_CACHE_S
from fiery_ros.message_fields import Message, pose_of


def ros_adapters() -> RosAdapters:
    bridge = _working_bridge()

    def pixels_of(image: Message) -> Pixels:
        return np.asarray(bridge.imgmsg_to_cv2(image)) if is_plain(image) else unpack_pixels(image)

    return RosAdapters(new, _Tf2Buffer(), pixels_of)


def _working_bridge() -> Any:
    """cv_bridge loads OpenCV and its own compiled part only for the first image, so try one."""
    try:
        with redirect_stderr(StringIO()):  # NumPy prints a traceback of its own on a mismatch.
            from cv_bridge import CvBridge

            bridge = CvBridge()
            pixel = np.zeros(3, np.uint8)
            size = {"width": 1, "height": 1, "step": 3}
            bridge.imgmsg_to_cv2(new("sensor_msgs/Image", encoding="rgb8", data=pixel, **size))
    except Exception as error:  # A compiled module fails to load in many ways.
        raise FieryError(
            f"cv_bridge cannot be imported ({first_line(error)}): install it with rosdep, "
            "and the NumPy that it was built for, which is usually numpy<2."
        ) from error
    return bridge


@cache
def message_class(message_type: str) -> Any:
    package, *_, name = message_type.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def new(message_type: str, /, **fields: Any) -> Message:
    """The `Factory` for rclpy's classes."""
    kind = message_class(message_type)
    for name, value in fields.items():
        if isinstance(value, np.ndarray):  # rclpy checks any other sequence element by element.
            fields[name] = array(value.dtype.char, value.tobytes())
        elif isinstance(value, int) and kind.get_fields_and_field_types()[name] == "octet":
            fields[name] = bytes([value])
    return kind(**fields)


class _Tf2Buffer:
    def __init__(self) -> None:
        self._buffer = Buffer(cache_time=Duration(seconds=TF_CACHE_S))
        self._static: dict[str, Message] = {}

    def add(self, transform: Message, static: bool) -> None:
        self._static.pop(transform.child_frame_id, None)
        if static:
            self._static[transform.child_frame_id] = transform
        store = self._buffer.set_transform_static if static else self._buffer.set_transform
        store(transform, "default_authority")

    def lookup(self, target: str, source: str, stamp_ns: int) -> Pose:
        try:
            stamped = self._buffer.lookup_transform(target, source, Time(nanoseconds=stamp_ns))
        except TransformException as error:
            raise LookupError(first_line(error)) from error
        return pose_of(stamped.transform)

    def clear(self) -> None:
        self._buffer.clear()  # From tf2 0.45.7 on, that drops static transforms too.
        for transform in [*self._static.values()]:
            self.add(transform, static=True)
