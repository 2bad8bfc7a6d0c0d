"""rclpy's messages, tf2_ros, message_filters and cv_bridge, as `messages/` wants them."""

from array import array
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from cv_bridge import CvBridge
from message_filters import ApproximateTimeSynchronizer, SimpleFilter
from rclpy.duration import Duration
from rclpy.time import Time
from tf2_ros import Buffer, TransformException

from fiery_ros.errors import first_line
from fiery_ros.geometry import Pose
from fiery_ros.inputs.cadence import QUEUE_IMAGES
from fiery_ros.inputs.images import Pixels, is_plain, unpack_pixels
from fiery_ros.inputs.pipeline import RosAdapters
from fiery_ros.inputs.poses import TF_CACHE_S
from fiery_ros.message_fields import Message, pose_of


def ros_adapters() -> RosAdapters:
    bridge = CvBridge()

    def pixels_of(image: Message) -> Pixels:
        return np.asarray(bridge.imgmsg_to_cv2(image)) if is_plain(image) else unpack_pixels(image)

    return RosAdapters(new, _Tf2Buffer(), _Synchroniser, pixels_of)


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

    def add(self, transform: Message, static: bool) -> None:
        store = self._buffer.set_transform_static if static else self._buffer.set_transform
        store(transform, "default_authority")

    def lookup(self, target: str, source: str, stamp_ns: int) -> Pose:
        try:
            stamped = self._buffer.lookup_transform(target, source, Time(nanoseconds=stamp_ns))
        except TransformException as error:
            raise LookupError(first_line(error)) from error
        return pose_of(stamped.transform)

    def clear(self) -> None:
        self._buffer.clear()


class _Synchroniser:
    def __init__(self, cameras: int) -> None:
        self._inputs = [SimpleFilter() for _ in range(cameras)]
        self._synchroniser = ApproximateTimeSynchronizer(self._inputs, QUEUE_IMAGES, slop=0.0)
        self.queues: list[dict[int, Message]] = self._synchroniser.queues
        # The callback runs under a lock that an exception would leave held, so it only collects.
        self._matches: list[Sequence[Message]] = []
        self._synchroniser.registerCallback(lambda *images: self._matches.append(images))

    def add(self, camera: int, image: Message, max_skew_ns: int) -> Sequence[Message] | None:
        self._synchroniser.slop = Duration(nanoseconds=max_skew_ns)
        self._inputs[camera].signalMessage(image)
        return self._matches.pop() if self._matches else None
