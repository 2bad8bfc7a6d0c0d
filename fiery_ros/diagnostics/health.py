"""Counts what became of every image and frame, and says in words what is wrong."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum

from fiery_ros.diagnostics.camera_health import NEVER_S, SHOWN_S, SILENCE_S, CameraHealth
from fiery_ros.diagnostics.input_clock import InputClock
from fiery_ros.prediction.result import Prediction
from fiery_ros.preprocess.views import Treatment

DROPS_FOR_ERROR = 3
# Slower than this, one forecast's first step is past before the next forecast is there.
TOO_SLOW_S = 0.5
# A forecast hangs once it has run for this long, and for several times as long as the last.
HANG_S, HANG_FACTOR = 2.0, 3
FIRST_HANG_S = 10.0  # The first has none to compare with, and warms the engine up.


class Level(IntEnum):
    """Numbered as in DiagnosticStatus."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Status:
    name: str
    level: Level
    message: str
    values: dict[str, object] = field(default_factory=dict)


class Health:
    """`wall_s` is the wall's clock in the node, and the recording's in replay.

    With `simulated_s`, the inputs are judged on that time, so a slow or paused bag is no fault.
    """

    def __init__(
        self, wall_s: Callable[[], float], simulated_s: Callable[[], float] | None = None
    ) -> None:
        self._wall_s = wall_s
        self._input_clock = InputClock(wall_s, simulated_s) if simulated_s else None
        self._clock_s = self._input_clock.now_s if self._input_clock else wall_s
        self.engine = Status("engine", Level.WARN, "Loading.")
        self._has_engine = False
        self.cameras: dict[str, CameraHealth] = {}
        self._no_cameras: dict[str, str] = {}  # Why each of these topics is none
        self.treatments: dict[str, Treatment] = {}
        self.pose_source = self.mount_doubt = ""
        self.frames = Counter(predicted=0, skipped=0, without_history=0, dropped=0, incomplete=0)
        self.last_drop = ""
        self.compute_s: float | None = None
        self.latency_s: float | None = None
        self._has_history = False
        self._drops_since_prediction = 0
        self._matched_s = self._posed_s = self._dropped_s = NEVER_S
        self._wait = ""
        self._predicted_s: float | None = None  # These two are on the wall.
        self._forecast_started_s: float | None = None

    @property
    def unused(self) -> dict[str, str]:
        """The reason, for each topic that is no camera and for each camera that is left out."""
        left_out = {topic: t.words for topic, t in self.treatments.items() if t.is_left_out}
        return self._no_cameras | left_out

    def building(self, activity: str) -> None:
        self.engine = Status("engine", Level.WARN, activity)

    def loaded(self, description: str, passed_over: Sequence[str] = ()) -> None:
        self.engine, self._has_engine = Status("engine", Level.OK, description), True
        if passed_over:
            self.engine = Status("engine", Level.WARN, " ".join([f"{description}.", *passed_over]))

    def watch(self, cameras: Sequence[str], unused: Mapping[str, str] | None = None) -> None:
        now_s, self._no_cameras = self._clock_s(), dict(unused or {})
        self.cameras = {name: self.cameras.get(name, CameraHealth(now_s)) for name in cameras}

    def heard(self, camera: str) -> None:
        self.cameras[camera].images += 1
        self.cameras[camera].heard_s.append(self._clock_s())

    def lost(self, camera: str, images: int) -> None:
        """So many are missing before one that has come."""
        self.cameras[camera].lost += images
        self.cameras[camera].recently_lost.append(images)

    def suspect(self, camera: str, cause: str) -> None:
        """Why frames will lack the camera, if they do."""
        self.cameras[camera].problem = self.cameras[camera].last_problem = cause

    def unreadable(self, camera: str, error: Exception) -> None:
        if health := self.cameras.get(camera):
            health.unreadable += 1
            health.read_error, health.read_error_s = str(error), self._clock_s()

    def matched(self, cameras: Collection[str], late: Collection[str] = ()) -> None:
        self._matched_s = self._clock_s()
        for name, camera in self.cameras.items():
            camera.is_left_out, camera.is_late = name not in cameras, name in late
            camera.matched += not camera.is_left_out
            camera.frames_without += camera.is_left_out
            if not camera.is_left_out:
                camera.problem = ""

    def incomplete(self, frames: int) -> None:
        self.frames["incomplete"] += frames

    def waiting(self, cause: str) -> None:
        self._wait = cause

    def posed(self, source: str) -> None:
        self.pose_source, self._posed_s, self._wait = source, self._clock_s(), ""

    def added(self, has_history: bool) -> None:
        self._has_history = has_history
        self.frames["without_history"] += not has_history

    def skipped(self) -> None:
        self.frames["skipped"] += 1

    def dropped(self, cause: str) -> None:
        self.frames["dropped"] += 1
        self._drops_since_prediction += 1
        self.last_drop, self._dropped_s = cause, self._clock_s()

    @contextmanager
    def forecasting(self) -> Iterator[None]:
        self._forecast_started_s = self._wall_s()
        try:
            yield
        finally:
            self._forecast_started_s = None

    def predicted(self, prediction: Prediction, latency_s: float | None = None) -> None:
        self.frames["predicted"] += 1
        self._drops_since_prediction, self.treatments = 0, prediction.treatments
        self.compute_s, self.latency_s = prediction.compute_s, latency_s
        self._predicted_s = self._wall_s()

    def report(self) -> list[Status]:
        """The overall status comes last."""
        cameras = [self._camera(name, camera) for name, camera in self.cameras.items()]
        pose = self._pose()
        age_s = None if self._predicted_s is None else self._wall_s() - self._predicted_s
        timings = {"compute_s": self.compute_s, "latency_s": self.latency_s, "age_s": age_s}
        values: dict[str, object] = {k: round(v, 4) for k, v in timings.items() if v is not None}
        overall = Status("prediction", *self._overall(cameras, pose), {**self.frames, **values})
        unused = Status("unused topics", Level.OK, ", ".join(self.unused), {**self.unused})
        return [*cameras, *([unused] if self.unused else []), pose, self.engine, overall]

    def _since(self, time_s: float) -> float:
        return self._clock_s() - time_s

    def _camera(self, topic: str, camera: CameraHealth) -> Status:
        name = f"camera {topic}"
        values: dict[str, object] = {**camera.counts}
        if fault := camera.fault(topic, self._clock_s(), self._since(self._matched_s) <= SILENCE_S):
            return Status(name, Level.ERROR, fault, values)
        if (treatment := self.treatments.get(topic)) and treatment.is_fault:
            return Status(name, Level.WARN, f"{topic} {treatment.words}.", values)
        if loss := camera.loss(topic):
            return Status(name, Level.WARN, loss, values)
        if not camera.images:
            return Status(name, Level.WARN, f"Waiting for the first image on {topic}.", values)
        return Status(name, Level.OK, "Receiving.", values)

    def _pose(self) -> Status:
        if self._since(self._posed_s) <= SILENCE_S:
            if self.mount_doubt:
                return Status("pose", Level.WARN, self.mount_doubt)
            return Status("pose", Level.OK, self.pose_source)
        if self._wait:
            return Status("pose", Level.ERROR, self._wait)
        return Status("pose", Level.WARN, "No recent frame to look up a pose for.")

    def _hang(self) -> str:
        started_s = self._forecast_started_s
        running_s = 0 if started_s is None else self._wall_s() - started_s
        limit_s = FIRST_HANG_S if self.compute_s is None else HANG_FACTOR * self.compute_s
        if running_s <= max(HANG_S, limit_s):
            return ""
        return (
            f"No prediction, as a forecast has been running for {running_s:.0f} s: "
            "check the GPU and the machine's load, or restart the node."
        )

    def _overall(self, cameras: Sequence[Status], pose: Status) -> tuple[Level, str]:
        if hang := self._hang():
            return Level.ERROR, hang
        level, message = self._condition(cameras, pose)
        clock = self._input_clock
        if not clock or not (standstill := clock.standstill()):
            return level, message
        if level is Level.ERROR and clock.has_started:  # It stays on view when the bag ends.
            return level, message
        if not self._has_engine:
            return Level.WARN, f"Waiting for the engine. {self.engine.message}"
        return Level.WARN, standstill

    def _condition(self, cameras: Sequence[Status], pose: Status) -> tuple[Level, str]:
        if not self.cameras:
            return Level.ERROR, "No cameras: publish images beside a camera_info, or set cameras."
        faults = [status.message for status in cameras if status.level is Level.ERROR]
        is_stalled = self._since(self._matched_s) > SILENCE_S
        if faults and (is_stalled or len(faults) == len(cameras)):
            return Level.ERROR, faults[0]
        if pose.level is Level.ERROR:
            return Level.ERROR, pose.message
        if not self._has_engine:
            return Level.WARN, f"Waiting for the engine. {self.engine.message}"
        if self._since(self._dropped_s) <= SHOWN_S:
            lasting = self._drops_since_prediction >= DROPS_FOR_ERROR
            return Level.ERROR if lasting else Level.WARN, f"Dropped a frame. {self.last_drop}"
        if faults:
            blind = f"{len(faults)} of {len(cameras)} cameras are out, and their bearings unknown."
            return Level.WARN, " ".join([blind, *faults])
        if self._matched_s > NEVER_S and self._since(self._matched_s) > SHOWN_S:
            return Level.ERROR, "No new frame: most images are lost, or come too seldom."
        for status in cameras:
            if status.level is Level.WARN:
                return Level.WARN, status.message
        if not self._has_history:
            return Level.WARN, "The history is not full: it needs frames one model step apart."
        if self._predicted_s is None:
            return Level.WARN, "Waiting for the first prediction."
        if self.latency_s is not None and (self.compute_s or 0) > TOO_SLOW_S:  # Live only
            return Level.WARN, (
                f"The machine is too slow, at {self.compute_s:.1f} s a prediction, and skips "
                "frames: use a GPU or fewer cameras, or free its cores."
            )
        return Level.OK, "Predicting."
