"""Follows each camera's stamps: how often it sends, what it loses, and whether it has stopped."""

from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from math import inf
from statistics import median, median_high

from fiery_ros.geometry import NS_PER_S

QUEUE_IMAGES = 16
_INTERVALS, _SAME_RATE = 48, 0.13
# A gap of this many periods has lost an image. One of many seconds is a pause, and has not.
GAP_PERIODS, _PAUSE_NS = 1.5, 2 * NS_PER_S


@dataclass
class _Stream:
    stamps_ns: deque[int] = field(default_factory=lambda: deque(maxlen=QUEUE_IMAGES))
    intervals_ns: deque[int] = field(default_factory=lambda: deque(maxlen=_INTERVALS))
    period_ns: float = 0  # Until two stamps have come
    short_period_ns: float = inf  # Right even while most images are lost
    # By camera, the images since this one's last. Unlike their stamps, that needs no common clock.
    overtaken: Counter[int] = field(default_factory=Counter)


class Cadence:
    def __init__(self, cameras: int, patience_s: float) -> None:
        self._streams = [_Stream() for _ in range(cameras)]
        self._recent_ns = deque[int](maxlen=4 * cameras)
        self._patience_ns = patience_s * NS_PER_S
        self.stopped: set[int] = set()
        self.running: list[int] = []  # Heard, not stopped since, and on the others' clock
        self._now_ns = self._reach_ns = 0

    def newest_ns(self, camera: int) -> float:
        return (self._streams[camera].stamps_ns or [-inf])[-1]

    @property
    def period_ns(self) -> float:
        """Of the slowest running camera."""
        return max((self._streams[c].period_ns for c in self.running), default=0) or inf

    @property
    def shortest_period_ns(self) -> float:
        return min(stream.short_period_ns for stream in self._streams)

    def of_usual_rate(self) -> list[int]:
        """Only cameras of one rate keep their places in a frame."""
        periods_ns = [stream.short_period_ns for stream in self._streams]
        usual_ns = median_high([ns for ns in periods_ns if ns < inf] or [1])
        return [
            c for c, ns in enumerate(periods_ns) if ns == inf or abs(ns / usual_ns - 1) < _SAME_RATE
        ]

    def offset_ns(self, stamp_ns: int) -> int:
        """From the time that most images have, or 0 if a queue can bridge that."""
        offset_ns = stamp_ns - self._now_ns
        return offset_ns if abs(offset_ns) > self._reach_ns else 0

    def end(self, gap_ns: int) -> None:
        """No more will come, so a camera that is behind by a frame and `gap_ns` has stopped."""
        newest_ns = max(map(self.newest_ns, self.running), default=0)
        for camera, stream in enumerate(self._streams):
            if newest_ns - self.newest_ns(camera) > max(gap_ns, 0.6 * stream.period_ns):
                self.stopped.add(camera)
        self._list_running()

    def forget(self, camera: int) -> None:
        self._streams[camera].stamps_ns.clear()
        self._list_running()

    def restart(self) -> None:
        """Forgets the time, and keeps the cameras' rates."""
        self._recent_ns.clear()
        for camera in range(len(self._streams)):
            self.forget(camera)

    def add(self, camera: int, stamp_ns: int) -> int:
        """Takes the camera's newest stamp. Returns how many images are missing before it."""
        stream = self._streams[camera]
        lost = missing(stamp_ns - self.newest_ns(camera), stream.period_ns)
        if stream.stamps_ns:
            stream.intervals_ns.append(stamp_ns - stream.stamps_ns[-1])
            ranked_ns = sorted(stream.intervals_ns)
            stream.period_ns = median(ranked_ns)
            stream.short_period_ns = ranked_ns[len(ranked_ns) // 4]
        stream.stamps_ns.append(stamp_ns)
        self._recent_ns.append(stamp_ns)
        # High, because a camera that counts from its boot is behind.
        self._now_ns = median_high(self._recent_ns)
        slowest_ns = max(other.period_ns for other in self._streams)
        self._reach_ns = max(round((QUEUE_IMAGES - 2) * slowest_ns), NS_PER_S)
        if not self.offset_ns(stamp_ns):
            stream.overtaken.clear()
            self.stopped.discard(camera)
            for index, other in enumerate(self._streams):
                other.overtaken[camera] += index != camera
                count = other.overtaken[camera]
                due_ns = GAP_PERIODS * max(other.period_ns, stream.period_ns)
                is_late = count * stream.period_ns > max(self._patience_ns, due_ns)
                if is_late or count >= QUEUE_IMAGES - 1:
                    self.stopped.add(index)
        self._list_running()
        return lost

    def tightest(self, cameras: Collection[int]) -> dict[int, int]:
        """One recent stamp of each of `cameras`, as close together as they come."""
        latest: dict[int, int] = {}
        best: dict[int, int] = {}
        for stamp_ns, camera in sorted((s, c) for c in cameras for s in self._streams[c].stamps_ns):
            latest[camera] = stamp_ns
            if len(latest) == len(cameras) and span_ns(latest.values()) <= span_ns(best.values()):
                best = dict(latest)
        return best

    def _list_running(self) -> None:
        heard = ((c, s.stamps_ns[-1]) for c, s in enumerate(self._streams) if s.stamps_ns)
        self.running = [c for c, ns in heard if c not in self.stopped and not self.offset_ns(ns)]


def span_ns(stamps_ns: Collection[int]) -> float:
    return max(stamps_ns) - min(stamps_ns) if stamps_ns else inf


def missing(gap_ns: float, period_ns: float) -> int:
    is_loss = 0 < GAP_PERIODS * period_ns < gap_ns < _PAUSE_NS
    return round(gap_ns / period_ns) - 1 if is_loss else 0
