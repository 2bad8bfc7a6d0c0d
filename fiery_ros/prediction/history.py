"""The recent frames, and the choice among them of a window one model step apart."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros import limits
from fiery_ros.camera import Exposure, Frame
from fiery_ros.errors import FrameError
from fiery_ros.geometry import NS_PER_S, Pose, invert, motion_from_pose
from fiery_ros.prediction.prepare import Views

STEP_TOLERANCE = 0.3
# A pose that changes by more than this has jumped: the vehicle cannot have driven there.
MAX_SPEED_MPS, POSITION_NOISE_M = 70.0, 1.0
MAX_ACCELERATION_MPS2 = 15.0
MAX_TURN_RATE_RADPS, ANGLE_NOISE_RAD = 3.0, 0.1


class Lifted:
    """A frame's features `[1, C, X, Y]` around its own pose, and the cells its cameras cover."""

    def __init__(self, bev: Tensor, covered: Tensor) -> None:
        self.covered, self.is_finite = covered, bev.sum().isfinite()
        self._features = bev.permute(0, 2, 3, 1)
        self._filled: Tensor | None = None

    def pack(self) -> None:
        """Many cells get no ray, and a second of frames is hundreds of MB: keep only the others."""
        if self._features.is_cpu:  # To pick them on a GPU, the host would have to wait.
            self._filled = self._features.any(-1)
            self._features = self._features[self._filled]

    def bev(self) -> Tensor:
        cells = self._features
        if self._filled is not None:
            cells = cells.new_zeros(*self._filled.shape, cells.shape[-1])
            cells[self._filled] = self._features
        return cells.permute(0, 3, 1, 2)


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
_Posed = Entry | Exposure | Frame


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
            if not _continues(self._entries[-1], entry) or self._lurches(entry):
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

    def _lurches(self, entry: Entry) -> bool:
        """A jump that a fast vehicle could have driven, but not one at this speed."""
        if len(self._entries) < 2:
            return False
        three = self._entries[-2], self._entries[-1], entry
        before_s, now_s = np.diff([one.stamp_ns for one in three]) / NS_PER_S
        before_m, now_m = np.diff([one.odom_from_base[:3, 3] for one in three], axis=0)
        slack_m = (before_s + now_s) * (
            POSITION_NOISE_M / before_s + MAX_ACCELERATION_MPS2 * now_s / 2
        )
        return bool(np.linalg.norm(now_m - before_m * now_s / before_s) > slack_m)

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


def next_from_this(this: _Posed, following: _Posed) -> NDArray[np.float64]:
    return motion_from_pose(invert(following.odom_from_base) @ this.odom_from_base)


def jumps_within(frame: Frame) -> bool:
    return jumps(min(frame.exposures, key=lambda exposure: exposure.stamp_ns), frame)


def _continues(last: Entry, entry: Entry) -> bool:
    is_later = entry.stamp_ns > last.stamp_ns and entry.pose_names == last.pose_names
    return is_later and not jumps(last, entry)


def jumps(earlier: _Posed, later: _Posed) -> bool:
    elapsed_s = (later.stamp_ns - earlier.stamp_ns) / NS_PER_S
    motion = next_from_this(earlier, later)
    return bool(
        np.linalg.norm(motion[:3]) > MAX_SPEED_MPS * elapsed_s + POSITION_NOISE_M
        or np.linalg.norm(motion[3:]) > MAX_TURN_RATE_RADPS * elapsed_s + ANGLE_NOISE_RAD
    )
