"""The pictures for RViz: the cameras with the prediction drawn on them, and the node's health."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from threading import Event, Thread
from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from rclpy.node import Node
from rclpy.publisher import Publisher

from fiery_ros.camera import Calibration, Camera, Frame, ImageSource, Rgb
from fiery_ros.diagnostics.health import Status
from fiery_ros.message_fields import header
from fiery_ros.node import CAMERAS_VIEW, HEALTH_VIEW
from fiery_ros.node.adapters import message_class, new
from fiery_ros.prediction.result import Prediction
from fiery_ros.render.cameras import cameras
from fiery_ros.render.health import health_strip

CAMERAS_SIZE_PX = 960, 364
# Drawing decodes every image again, on the cores that the forecast needs.
CAMERAS_PAUSE_S = 0.1
BARE_AFTER_S = 3.0  # Longer than a slow machine takes from one prediction to the next

_Receive = Callable[[str, Calibration, ImageSource], ImageSource]


class View:
    """Does nothing for a picture that has no subscriber."""

    def __init__(self, node: Node) -> None:
        self._node, image = node, message_class("sensor_msgs/Image")
        self._cameras = node.create_publisher(image, f"~/{CAMERAS_VIEW}", 1)
        self._health = node.create_publisher(image, f"~/{HEALTH_VIEW}", 1)
        self._originals = WeakKeyDictionary[Future[Any], ImageSource]()
        self._rig: dict[str, Camera] = {}  # A camera that is lost keeps its place.
        self._predicted_s: float | None = None
        self._newest = SimpleQueue[tuple[Frame, Prediction | None]]()
        self._closed = Event()
        self._painter = Thread(target=self._paint, name="view", daemon=True)
        self._painter.start()

    def keeping(self, receive: _Receive) -> _Receive:
        """`Predictor.receive` reduces an image to what the network sees, so keep the original."""

        def keep(name: str, calibration: Calibration, original: ImageSource) -> ImageSource:
            received = receive(name, calibration, original)
            if isinstance(received, Future) and self._cameras.get_subscription_count():
                self._originals[received] = original
            return received

        return keep

    def show_frame(self, frame: Frame) -> None:
        """The bare images, while no predictions come."""
        if self._predicted_s is None or monotonic() - self._predicted_s > BARE_AFTER_S:
            self._start_drawing(frame, None)

    def show_prediction(self, frame: Frame, prediction: Prediction) -> None:
        self._predicted_s = monotonic()
        self._start_drawing(frame, prediction)

    def show_health(self, overall: Status) -> None:
        if self._health.get_subscription_count():
            age_s = None if self._predicted_s is None else monotonic() - self._predicted_s
            stamp_ns = self._node.get_clock().now().nanoseconds
            _publish(self._health, stamp_ns, "", health_strip(overall, age_s))

    def close(self) -> None:
        self._closed.set()
        self._painter.join()

    def _start_drawing(self, frame: Frame, prediction: Prediction | None) -> None:
        """Only the newest frame waits for the painter."""
        if self._cameras.get_subscription_count():
            with suppress(Empty):
                self._newest.get_nowait()
            self._newest.put((frame, prediction))

    def _paint(self) -> None:
        while not self._closed.wait(CAMERAS_PAUSE_S):
            with suppress(Empty):
                self._draw(*self._newest.get_nowait())

    def _draw(self, frame: Frame, prediction: Prediction | None) -> None:
        self._rig.update((e.camera.name, e.camera) for e in frame.exposures)
        exposures = [
            replace(e, image=self._originals[e.image]) if isinstance(e.image, Future) else e
            for e in frame.exposures
            if not isinstance(e.image, Future) or e.image in self._originals
        ]
        if exposures:
            whole = replace(frame, exposures=exposures)
            picture = cameras(self._rig.values(), whole, prediction, CAMERAS_SIZE_PX)
            _publish(self._cameras, frame.stamp_ns, frame.odom_frame, picture)


def _publish(publisher: Publisher, stamp_ns: int, frame: str, picture: Rgb) -> None:
    height, width, channels = picture.shape
    layout = {"height": height, "width": width, "step": width * channels, "encoding": "rgb8"}
    stamped = header(new, stamp_ns, frame)
    publisher.publish(new("sensor_msgs/Image", header=stamped, data=picture.ravel(), **layout))
