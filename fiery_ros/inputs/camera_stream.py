"""One camera's recent stamps, its rate, and its images that wait for a frame."""

from collections import deque
from math import inf
from statistics import median_high

from fiery_ros import limits
from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs.clock_jumps import BEHIND_NS
from fiery_ros.message_fields import Message

# How long a frame waits for an image that is due. A longer period makes a camera a slow one.
PATIENCE_NS = 350_000_000
_PAUSE_NS, _PHASE_IMAGES = 2 * NS_PER_S, 5


class CameraStream:
    def __init__(self, name: str) -> None:
        self.name = name
        self.waiting: dict[int, Message] = {}  # By stamp
        self.stamps_ns = deque[int](maxlen=limits.WAITING_IMAGES)
        self._intervals_ns = deque[int](maxlen=48)
        self.period_ns = 0  # Errs on the short side, so that losses do not stretch it
        self.usual_interval_ns = 0
        self.previous_ns: int | None = None  # The last stamp that came, used or not
        self.place_ns: int | None = None  # Its stamps less the times of their frames
        self.silence_ns = 0  # How far the other cameras have gone on since its last image

    @property
    def newest_ns(self) -> float:
        return self.stamps_ns[-1] if self.stamps_ns else -inf

    def add(self, stamp_ns: int, image: Message) -> int:
        """Returns how many images are missing before this one."""
        while self.newest_ns > stamp_ns + BEHIND_NS:  # Those stamps were wrong.
            self.waiting.pop(self.stamps_ns.pop(), None)
        self.waiting[stamp_ns] = image
        if len(self.waiting) > limits.WAITING_IMAGES:
            del self.waiting[min(self.waiting)]
        if stamp_ns <= self.newest_ns:
            return 0
        lost = missing(stamp_ns - self.newest_ns, self.usual_interval_ns)
        if self.stamps_ns:
            self._measure(stamp_ns - self.stamps_ns[-1])
        self.stamps_ns.append(stamp_ns)
        self.silence_ns = 0
        return lost

    def offsets_ns(self, other: "CameraStream") -> list[int]:
        """From each of the other camera's last few stamps to this camera's nearest."""
        settled_ns = self.newest_ns + (self.period_ns or NS_PER_S) / 2  # No nearer one is to come.
        theirs_ns = [ns for ns in other.stamps_ns if ns <= settled_ns][-_PHASE_IMAGES:]
        return [min((ours - theirs for ours in self.stamps_ns), key=abs) for theirs in theirs_ns]

    def nearest_ns(self, due_ns: int, reach_ns: float) -> tuple[int | None, float]:
        """The stamp of the image to take, if any, and the stamp before which a new one is better.

        Lateness counts double, or jitter would take an image away from the next frame.
        """
        near_ns = [ns for ns in self.waiting if abs(ns - due_ns) < reach_ns]
        if not near_ns:
            return None, due_ns + reach_ns
        miss_ns, stamp_ns = min((max(due_ns - ns, 2 * (ns - due_ns)), ns) for ns in near_ns)
        return stamp_ns, due_ns + miss_ns / 2

    def discard_until(self, stamp_ns: float) -> None:
        self.waiting = {ns: image for ns, image in self.waiting.items() if ns > stamp_ns}

    def _measure(self, interval_ns: int) -> None:
        self._intervals_ns.append(interval_ns)
        # Three long intervals in a row are a new rate, which the others should not wait for.
        self.period_ns = min([*self._intervals_ns][-3:])
        if self.period_ns <= PATIENCE_NS:
            short_ns = sorted(ns for ns in self._intervals_ns if ns <= PATIENCE_NS)
            self.period_ns = short_ns[len(short_ns) // 4]
        self.usual_interval_ns = max(median_high(self._intervals_ns), self.period_ns)


def missing(gap_ns: float, interval_ns: int) -> int:
    """How many are lost in a gap. One of several seconds is a pause, and has lost none."""
    return max(round(gap_ns / interval_ns) - 1, 0) if interval_ns and gap_ns < _PAUSE_NS else 0
