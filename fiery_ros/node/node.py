"""The node. Its executor only takes messages in; `run`, on another thread, predicts."""

import gc
import queue
from collections.abc import Callable
from contextlib import suppress
from time import monotonic

from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile

from fiery_ros.camera import Frame
from fiery_ros.diagnostics.health import Health, Level, Status
from fiery_ros.engines import load_engine
from fiery_ros.errors import FrameError
from fiery_ros.geometry import NS_PER_S
from fiery_ros.heap import releasing_regularly
from fiery_ros.inputs.pipeline import InputPipeline
from fiery_ros.node import READY, READY_TOPIC
from fiery_ros.node.adapters import message_class, new, ros_adapters
from fiery_ros.node.frame_filter import FrameFilter
from fiery_ros.node.parameters import SettingsNode
from fiery_ros.node.rosout import forward_logging
from fiery_ros.node.scoring import serve_scores
from fiery_ros.node.subscriptions import Subscriptions
from fiery_ros.node.view import View
from fiery_ros.outputs.table import DIAGNOSTICS, diagnostics, outputs_of
from fiery_ros.prediction.history import Window
from fiery_ros.prediction.predictor import Predictor
from fiery_ros.settings import NODE_NAME

TICK_S = 0.2
LOG_INTERVAL_S = 5.0
QUEUE_OUTPUTS = 5
KEPT = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# The lifespan keeps from a new subscriber what was published for one that has long gone.
LATCHED = QoSProfile(
    depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL, lifespan=Duration(seconds=2)
)


class FieryNode(SettingsNode):
    def __init__(self) -> None:
        super().__init__(NODE_NAME)
        forward_logging(self)
        self._settings = self.declare_settings()
        is_simulated = self.get_parameter("use_sim_time").value
        self._health = Health(monotonic, self._now_s if is_simulated else None)
        self._pipeline = InputPipeline(self._settings, ros_adapters(), self._health)
        frames = FrameFilter(self._pipeline)
        frames.registerCallback(self._add)
        self._inputs = Subscriptions(self, self._settings, frames)
        self._predictor: Predictor | None = None
        self._newest: queue.SimpleQueue[tuple[Frame, Window]] = queue.SimpleQueue()
        self.view = View(self)
        serve_scores(self, lambda: self._predictor.latest if self._predictor else None)

        diagnostic_array = message_class("diagnostic_msgs/DiagnosticArray")
        self._diagnostics = self.create_publisher(diagnostic_array, DIAGNOSTICS, QUEUE_OUTPUTS)
        self._logged_level, self._logged_s = Level.OK, monotonic()
        # Steady time, because simulated time stops when the input does.
        self.create_timer(TICK_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def run(self, keep_going: Callable[[], bool]) -> None:
        """Load the engine, then predict on the newest frame, again and again."""
        engine = load_engine(self._settings, self._health.building)
        predictor = Predictor(self._settings, engine=engine)
        predictor.on_unreadable = self._health.unreadable
        publishers = {
            output: self.create_publisher(
                message_class(output.message_type),
                f"~/{output.name}",
                LATCHED if output.is_latched else QUEUE_OUTPUTS,
            )
            for output in outputs_of(predictor.config)
        }
        self._predictor, self._pipeline.receive = predictor, self.view.keeping(predictor.receive)
        self._health.loaded(engine.description, engine.passed_over)
        self.get_logger().info(f"{READY}, with {engine.description}.")
        ready = new("std_msgs/Empty")
        self.create_publisher(type(ready), f"~/{READY_TOPIC}", KEPT).publish(ready)

        gc.freeze()  # Or each full collection walks all of PyTorch, and holds up several frames.
        release_if_due = releasing_regularly()
        while keep_going():
            try:
                frame, window = self._newest.get(timeout=TICK_S)
                with self._health.forecasting():
                    prediction = predictor.forecast(window)
            except queue.Empty:
                continue
            except FrameError as error:
                self._health.dropped(str(error))
                continue
            for output, publisher in publishers.items():
                if publisher.get_subscription_count():
                    publisher.publish(output.build(new, prediction))
            self._health.predicted(prediction, self._now_s() - prediction.stamp_ns / NS_PER_S)
            self.view.show_prediction(frame, prediction)
            release_if_due()

    def _now_s(self) -> float:
        return float(self.get_clock().now().nanoseconds / NS_PER_S)

    def _add(self, frame: Frame) -> None:
        self.view.show_frame(frame)
        if self._predictor is None:
            self._health.skipped()
            return
        try:
            window = self._predictor.add(frame)
        except FrameError as error:
            self._health.dropped(str(error))
            return
        self._health.added(has_history=window is not None)
        if window:
            with suppress(queue.Empty):
                self._newest.get_nowait()
                self._health.skipped()
            self._newest.put((frame, window))

    def _tick(self) -> None:
        self._inputs.refresh()
        report = self._health.report()
        stamp_ns = self.get_clock().now().nanoseconds
        name = self.get_fully_qualified_name().lstrip("/")
        self._diagnostics.publish(diagnostics(new, name, stamp_ns, report))
        self.view.show_health(report[-1])
        self._log(report[-1])

    def _log(self, overall: Status) -> None:
        still_fine = overall.level is Level.OK and self._logged_level is Level.OK
        if still_fine or monotonic() - self._logged_s < LOG_INTERVAL_S:
            return
        self._logged_level, self._logged_s = overall.level, monotonic()
        if overall.level is Level.OK:
            self.get_logger().info(overall.message)
        else:
            self.get_logger().warning(overall.message)
