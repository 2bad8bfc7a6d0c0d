"""The recent frames, and the choice among them of a window one model step apart."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from fiery_ros import limits
from fiery_ros.camera import Frame
from fiery_ros.errors import FrameError
from fiery_ros.geometry import NS_PER_S, Pose
from fiery_ros.prediction.lifted import Lifted
from fiery_ros.prediction.motion import jumps
from fiery_ros.preprocess.prepare import Views

STEP_TOLERANCE = 0.3


class PoseNames(NamedTuple):
    """Two poses compare only if these are the same."""

    odom_frame: str
    base_frame: str
    source: str


@dataclass(eq=False)
class Entry:
    """A frame in the history. Its content advances only when needed; None once it has failed."""

    stamp_ns: int
    pose_names: PoseNames
    odom_from_base: Pose
    content: Frame | Views | Lifted | None
    run: int = 0  # Of the history


Window = tuple[Entry, ...]


class History:
    def __init__(self, frames: int, step_s: float) -> None:
        self._frames = frames
        self._step_ns = round(step_s * NS_PER_S)
        self._tolerance_ns = round(STEP_TOLERANCE * self._step_ns)
        self._entries: deque[Entry] = deque(maxlen=limits.HISTORY_FRAMES)
        self.run = 0  # How often it has started afresh

    def clear(self) -> None:
        self._entries.clear()
        self.run += 1

    def add(self, entry: Entry) -> Window | None:
        """Keep `entry`, and return the window that ends on it, oldest first, if there is one."""
        if self._entries:
            if entry.stamp_ns == self._entries[-1].stamp_ns:
                raise FrameError("A frame has the stamp of the one before it: check the clock.")
            if not self._continues(entry):
                self.clear()
        entry.run = self.run
        self._entries.append(entry)
        reach_ns = (self._frames - 1) * (self._step_ns + self._tolerance_ns)
        self._forget_before(entry.stamp_ns - reach_ns)

        window = [entry]
        while len(window) < self._frames:
            earlier = self._nearest(window[0].stamp_ns - self._step_ns)
            if earlier is None:
                return None
            window.insert(0, earlier)
        self._forget_before(window[0].stamp_ns)  # No later window starts earlier.
        return tuple(window)

    def _continues(self, entry: Entry) -> bool:
        last = self._entries[-1]
        is_later = entry.stamp_ns > last.stamp_ns and entry.pose_names == last.pose_names
        return is_later and not jumps(self._entries, entry)

    def _forget_before(self, stamp_ns: int) -> None:
        while self._entries[0].stamp_ns < stamp_ns:
            self._entries.popleft()

    def _nearest(self, stamp_ns: int) -> Entry | None:
        near = (
            entry
            for entry in self._entries
            if entry.content is not None and abs(entry.stamp_ns - stamp_ns) <= self._tolerance_ns
        )
        return min(near, key=lambda entry: abs(entry.stamp_ns - stamp_ns), default=None)
