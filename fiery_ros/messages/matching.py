"""Matches images across cameras by their stamps, and notices when time goes back."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import inf
from statistics import median
from typing import Protocol

from fiery_ros.geometry import NS_PER_S
from fiery_ros.messages.fields import Message, stamp_ns_of

QUEUE_IMAGES = 16
# A stamp further back than this is a new run of the clock, not a late image.
TIME_JUMP_NS = NS_PER_S // 2
_PERIOD_SHARE = 0.9


class Synchroniser(Protocol):
    queues: list[dict[int, Message]]  # Per camera, the images that wait, by stamp

    def add(self, camera: int, image: Message, max_skew_ns: int) -> Sequence[Message] | None:
        """One image of each camera, if `image` completes a set that spans under `max_skew_ns`."""


class Matcher:
    def __init__(
        self, cameras: int, max_skew_s: float, synchroniser: Callable[[int], Synchroniser]
    ) -> None:
        self._max_skew_ns = round(max_skew_s * NS_PER_S)
        self._synchroniser = synchroniser(cameras)
        self._stamps_ns = [deque[int](maxlen=QUEUE_IMAGES) for _ in range(cameras)]
        self._allowed_skew_ns = self._max_skew_ns
        self._matched_ns = [-1] * cameras

    def goes_back(self, camera: int, image: Message) -> bool:
        """If so, this matcher is spent: its queues would never take the earlier stamps."""
        stamps_ns = self._stamps_ns[camera]
        return bool(stamps_ns) and stamp_ns_of(image) < stamps_ns[-1] - TIME_JUMP_NS

    def add(self, camera: int, image: Message) -> Sequence[Message] | None:
        stamps_ns, stamp_ns = self._stamps_ns[camera], stamp_ns_of(image)
        if not stamps_ns or stamp_ns > stamps_ns[-1]:
            stamps_ns.append(stamp_ns)
            self._allowed_skew_ns = self._safe_skew_ns()
        if stamp_ns <= self._matched_ns[camera]:
            return None

        images = self._synchroniser.add(camera, image, self._allowed_skew_ns)
        if images:
            self._matched_ns = [*map(stamp_ns_of, images)]
            # Older images would hold their memory, and could still complete a stale set.
            for queue, matched_ns in zip(self._synchroniser.queues, self._matched_ns, strict=True):
                for stale_ns in [queued_ns for queued_ns in queue if queued_ns < matched_ns]:
                    del queue[stale_ns]
        return images

    def skew_problem(self) -> str:
        """Why images that do arrive form no frame; empty until every camera has been heard."""
        if not all(self._stamps_ns):
            return ""
        skew_ns = self._tightest_skew_ns()
        if skew_ns < self._allowed_skew_ns:
            return "No new frame: a camera's stamps stand still, or its images are lost."
        return (
            f"The cameras' stamps span at least {skew_ns / 1e6:.0f} ms, and a frame may span "
            f"{self._allowed_skew_ns / 1e6:.0f} ms: put them on one clock, or raise max_skew_s."
        )

    def _safe_skew_ns(self) -> int:
        """Above a true frame's span, and below that of one patched with a neighbour's image."""
        intervals_ns = [[b - a for a, b in pairwise(stamps)] for stamps in self._stamps_ns]
        period_ns = max((median(intervals) for intervals in intervals_ns if intervals), default=inf)
        halfway_ns = (self._tightest_skew_ns() + period_ns) / 2
        return round(min(self._max_skew_ns, _PERIOD_SHARE * period_ns, halfway_ns))

    def _tightest_skew_ns(self) -> float:
        """The shortest recent span with a stamp of every camera."""
        merged = sorted(
            (s, camera) for camera, stamps in enumerate(self._stamps_ns) for s in stamps
        )
        latest_ns: list[float] = [-inf] * len(self._stamps_ns)
        tightest_ns = inf
        for stamp_ns, camera in merged:
            latest_ns[camera] = stamp_ns
            tightest_ns = min(tightest_ns, stamp_ns - min(latest_ns))
        return tightest_ns
