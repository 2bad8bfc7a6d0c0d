"""The recent frames, and the choice among them of a window whose spacing suits the model."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from fiery_ros import limits
from fiery_ros.camera import Frame
from fiery_ros.errors import FrameError
from fiery_ros.geometry import NS_PER_S, Pose
from fiery_ros.prediction.lifted import Lifted
from fiery_ros.prediction.motion import jumps
from fiery_ros.preprocess.prepare import Views

# As shares of the model's step: how far a window's length may be off at high frame rates, and how
# far any one of its gaps may be.
STEP_TOLERANCE, GAP_TOLERANCE = 0.3, 0.5
# Where two frames are as near to the middle, jitter must not choose, or speeds would flicker.
_EARLIER_NS = NS_PER_S // 100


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


def spacing_s(window: Window) -> float:
    """The mean time between its frames, or 0 for a single one."""
    return (window[-1].stamp_ns - window[0].stamp_ns) / max(len(window) - 1, 1) / NS_PER_S


class History:
    def __init__(self, frames: int, step_s: float) -> None:
        self._frames = frames
        self._step_ns = round(step_s * NS_PER_S)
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
        longest_ns = (self._frames - 1) * (1 + GAP_TOLERANCE) * self._step_ns
        self._forget_before(entry.stamp_ns - round(longest_ns))

        window = self._window() if self._frames > 1 else (entry,)
        if window:
            self._forget_before(window[0].stamp_ns)  # No later window starts earlier.
        return window

    def _window(self) -> Window | None:
        """The one whose mean spacing is nearest to the step, with its frames spread evenly."""
        usable = [entry for entry in self._entries if entry.content is not None]
        gaps, newest = self._frames - 1, usable.pop()
        if not usable:
            return None
        # A low frame rate leaves a difference of up to half its period, and some jitter.
        slack_ns = max(
            STEP_TOLERANCE * self._step_ns, 0.6 * (newest.stamp_ns - usable[-1].stamp_ns)
        )

        def miss_ns(oldest: Entry) -> int:
            return abs(newest.stamp_ns - gaps * self._step_ns - oldest.stamp_ns)

        near = (one for one in reversed(usable) if miss_ns(one) <= slack_ns)
        for oldest in sorted(near, key=miss_ns):  # Of two that are as near, the later
            span_ns = newest.stamp_ns - oldest.stamp_ns
            between = (
                _nearest(usable, oldest.stamp_ns + i * span_ns // gaps) for i in range(1, gaps)
            )
            window = oldest, *between, newest
            misses_ns = (abs(b.stamp_ns - a.stamp_ns - self._step_ns) for a, b in pairwise(window))
            if max(misses_ns) <= GAP_TOLERANCE * self._step_ns:
                return window
        return None

    def _continues(self, entry: Entry) -> bool:
        last = self._entries[-1]
        is_later = entry.stamp_ns > last.stamp_ns and entry.pose_names == last.pose_names
        return is_later and not jumps(self._entries, entry)

    def _forget_before(self, stamp_ns: int) -> None:
        while self._entries[0].stamp_ns < stamp_ns:
            self._entries.popleft()


def _nearest(entries: Sequence[Entry], stamp_ns: int) -> Entry:
    return min(entries, key=lambda entry: abs(entry.stamp_ns - stamp_ns + _EARLIER_NS))
