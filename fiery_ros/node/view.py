"""The pictures for RViz: the cameras with the prediction drawn on them, and the node's health."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from rclpy.node import Node
from rclpy.publisher import Publisher

from fiery_ros.camera import Camera, Frame, ImageSource, Rgb
from fiery_ros.diagnostics.health import Status
from fiery_ros.message_fields import header
from fiery_ros.node import CAMERAS_VIEW, HEALTH_VIEW
from fiery_ros.node.toolkit import message_class, new
from fiery_ros.prediction.result import Prediction
from fiery_ros.render.cameras import cameras
from fiery_ros.render.health import health_strip

CAMERAS_SIZE_PX = 960, 364
# Drawing decodes every image again, on the cores that the forecast needs.
CAMERAS_INTERVAL_S = 0.15


class View:
    """Does nothing for a picture that has no subscriber."""

    def __init__(self, node: Node) -> None:
        self._node, image = node, message_class("sensor_msgs/Image")
        self._cameras = node.create_publisher(image, f"~/{CAMERAS_VIEW}", 1)
        self._health = node.create_publisher(image, f"~/{HEALTH_VIEW}", 1)
        self._originals = WeakKeyDictionary[Future[Any], ImageSource]()
        self._rig: dict[str, Camera] = {}  # A camera that is lost keeps its place.
        self._painter = ThreadPoolExecutor(1, "view")
        self._drawing: Future[None] | None = None
        self._drawn_s = float("-inf")
        self._predicted_s: float | None = None

    def keep(self, original: ImageSource, received: ImageSource) -> ImageSource:
        """Returns `received`, which is what `Predictor.receive` has reduced `original` to."""
        if isinstance(received, Future) and self._cameras.get_subscription_count():
            self._originals[received] = original
        return received

    def show(self, frame: Frame, prediction: Prediction) -> None:
        self._predicted_s = now_s = monotonic()
        if self._drawing:
            if not self._drawing.done():
                return
            self._drawing.result()
        if not self._cameras.get_subscription_count() or now_s < self._drawn_s + CAMERAS_INTERVAL_S:
            return
        exposures = [
            replace(e, image=self._originals[e.image]) if isinstance(e.image, Future) else e
            for e in frame.exposures
            if not isinstance(e.image, Future) or e.image in self._originals
        ]
        if exposures:
            self._rig.update((e.camera.name, e.camera) for e in frame.exposures)
            whole, self._drawn_s = replace(frame, exposures=exposures), now_s
            self._drawing = self._painter.submit(self._draw, whole, prediction)

    def show_health(self, overall: Status) -> None:
        if self._health.get_subscription_count():
            age_s = None if self._predicted_s is None else monotonic() - self._predicted_s
            stamp_ns = self._node.get_clock().now().nanoseconds
            _publish(self._health, stamp_ns, "", health_strip(overall, age_s))

    def close(self) -> None:
        self._painter.shutdown()

    def _draw(self, frame: Frame, prediction: Prediction) -> None:
        picture = cameras(self._rig.values(), frame, prediction, CAMERAS_SIZE_PX)
        _publish(self._cameras, frame.stamp_ns, frame.odom_frame, picture)


def _publish(publisher: Publisher, stamp_ns: int, frame: str, picture: Rgb) -> None:
    height, width, channels = picture.shape
    layout = {"height": height, "width": width, "step": width * channels, "encoding": "rgb8"}
    stamped = header(new, stamp_ns, frame)
    publisher.publish(new("sensor_msgs/Image", header=stamped, data=picture.ravel(), **layout))
