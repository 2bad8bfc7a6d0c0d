"""Matches images across cameras by their stamps, with the cameras that work.

The synchroniser makes the frames that have every camera. What it is left with is sorted into
moments by each camera's place in the last frame, so that stagger cannot mix two of them.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from math import inf
from statistics import median_low
from typing import NamedTuple, Protocol

from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs.cadence import GAP_PERIODS, Cadence, missing, span_ns
from fiery_ros.message_fields import Message, stamp_ns_of

_PERIOD_SHARE, _STRAY_SHARE = 0.9, 0.75
_SETTLING_FRAMES = 3
# The history bridges a shorter gap, so that a frame with a hole in its view would be no gain.
_BRIDGED_NS = NS_PER_S // 4

Images = dict[int, Message]  # By camera


class Synchroniser(Protocol):
    queues: list[dict[int, Message]]  # Per camera, the images that wait, by stamp

    def add(self, camera: int, image: Message, max_skew_ns: int) -> Sequence[Message] | None:
        """One image of each camera, if `image` completes a set that spans under `max_skew_ns`."""


class Match(NamedTuple):
    images: Images
    passed_over: int  # Moments since the last match, which lacked an image


class Matcher:
    def __init__(
        self,
        cameras: int,
        max_skew_s: float,
        patience_s: float,
        synchroniser: Callable[[int], Synchroniser],
    ) -> None:
        self.cadence = Cadence(cameras, patience_s)
        self._cameras, self._max_skew_ns = range(cameras), round(max_skew_s * NS_PER_S)
        self._synchroniser = synchroniser(cameras)
        self._queues = self._synchroniser.queues
        self._last_ns: dict[int, int] = {}  # Where each camera's stamp belonged in the last frame
        self._used_ns: dict[int, int] = {}  # Each camera's newest stamp in any frame

    def is_past(self, camera: int, stamp_ns: int) -> bool:
        last_ns = self._last_ns.get(camera, max(self._last_ns.values(), default=inf))
        return stamp_ns < last_ns - _BRIDGED_NS

    def restart(self, firsts_ns: dict[int, int]) -> None:
        """Time has gone back to these cameras' stamps. The cameras keep their places in a frame."""
        lead_ns = round(min(self.cadence.period_ns, NS_PER_S))
        backs_ns = [self._last_ns[c] - ns for c, ns in firsts_ns.items() if c in self._last_ns]
        places = self._last_ns.items() if backs_ns else ()
        self._last_ns = {camera: ns - max(backs_ns) - lead_ns for camera, ns in places}
        self._used_ns.clear()
        self.cadence.restart()
        for queue in self._queues:
            queue.clear()

    def forget(self, camera: int) -> None:
        self.cadence.forget(camera)
        self._queues[camera].clear()
        self._used_ns.pop(camera, None)

    def add(self, camera: int, image: Message) -> list[Match]:
        """The frames that are now settled, oldest first. Tell `cadence` of the image first."""
        stamp_ns = stamp_ns_of(image)
        elapsed_ns = stamp_ns - self._last_ns.get(camera, -inf)
        if elapsed_ns <= self._tolerance_ns() / 2 or stamp_ns <= self._used_ns.get(camera, -1):
            return []  # Its frame has left.
        allowed_ns = self._allowed_skew_ns(self.cadence.running)
        whole = dict(enumerate(self._synchroniser.add(camera, image, allowed_ns) or []))
        if is_mixed := self._is_mixed(whole):
            while whole:
                index, unmatched = whole.popitem()
                self._queues[index][stamp_ns_of(unmatched)] = unmatched
        matches = []
        if is_mixed or self.cadence.stopped or elapsed_ns > self._starved_ns():
            matches = [*self._partial(before=whole)]
        return [*matches, self._take(whole, self._last_ns)] if whole else matches

    def finish(self) -> list[Match]:
        self.cadence.end(_BRIDGED_NS)
        return [*self._partial(before={})]

    def waiting(self) -> int:
        """How many moments have begun, and are no frame yet."""
        return max((len(self._queues[camera]) for camera in self.cadence.running), default=0)

    def skew_problem(self) -> str:
        """Why images that do arrive form no frame; empty while fewer than two cameras send."""
        if len(running := self.cadence.running) < 2:
            return ""
        skew_ns, allowed_ns = self._skew_ns(running), self._allowed_skew_ns(running)
        if skew_ns < allowed_ns:
            return "No new frame: a camera's stamps stand still, or its images are lost."
        return (
            f"The cameras' stamps span at least {skew_ns / 1e6:.0f} ms, and a frame may span "
            f"{allowed_ns / 1e6:.0f} ms: put them on one clock, or raise max_skew_s."
        )

    def _is_mixed(self, images: Images) -> bool:
        """After losses, the span that a frame may have can let a neighbour's image in."""
        placed = images.keys() & self._last_ns.keys() & {*self.cadence.of_usual_rate()}
        elapsed_ns = [stamp_ns_of(images[camera]) - self._last_ns[camera] for camera in placed]
        return bool(elapsed_ns) and span_ns(elapsed_ns) > self._tolerance_ns()

    def _partial(self, before: Images) -> Iterator[Match]:
        """Moments that lack a camera which has stopped, or that the history cannot do without."""
        cadence, stopped = self.cadence, self.cadence.stopped
        while origins_ns := self._origins_ns():
            ahead_ns = {c: cadence.newest_ns(c) - origins_ns[c] for c in cadence.running}
            is_starved = max(ahead_ns.values(), default=0) > self._starved_ns()
            until_ns = min(
                (stamp_ns_of(i) - origins_ns[c] for c, i in before.items() if c in origins_ns),
                default=inf,
            )
            for elapsed_ns, images in self._moments(origins_ns, until_ns):
                absent = {*self._cameras} - images.keys() - stopped
                # A camera that has sent a later image will not send this one.
                is_settled = all(ahead_ns.get(c, 0) > elapsed_ns for c in absent)
                present = len(images.keys() - stopped)
                if present > len(absent) and (not absent or (is_settled and is_starved)):
                    break
            else:
                return
            if span_ns([*map(stamp_ns_of, images.values())]) >= self._allowed_skew_ns(images):
                return self._last_ns.clear()  # The cameras have drifted: find their places anew.
            yield self._take(images, origins_ns)

    def _moments(self, origins_ns: dict[int, int], until_ns: float) -> list[tuple[int, Images]]:
        """The waiting images, by their time since the last frame."""
        tolerance_ns, moments = self._tolerance_ns(), list[tuple[int, Images]]()
        waiting = ((s - origin, c, s) for c, origin in origins_ns.items() for s in self._queues[c])
        for elapsed_ns, camera, stamp_ns in sorted(waiting):
            if tolerance_ns / 2 < elapsed_ns < until_ns - tolerance_ns:
                if not moments or elapsed_ns > moments[-1][0] + tolerance_ns:
                    moments.append((elapsed_ns, {}))
                moments[-1][1][camera] = self._queues[camera][stamp_ns]
        return moments

    def _origins_ns(self) -> dict[int, int]:
        """`_last_ns`, with a guess for each running camera that has been in no frame."""
        running, period_ns = self.cadence.running, self.cadence.period_ns
        if self._last_ns.keys() >= {*running}:
            return self._last_ns
        if period_ns == inf or self._skew_ns(running) >= self._allowed_skew_ns(running):
            return {}
        together = self.cadence.tightest(running)
        shifts_ns = [together[c] - self._last_ns[c] for c in running if c in self._last_ns]
        # Without any frame so far, as if one had come a period before the first image.
        earlier_ns = (together[c] - min(self._queues[c], default=together[c]) for c in running)
        shift_ns = median_low(shifts_ns) if shifts_ns else max(earlier_ns) + round(period_ns)
        return {c: stamp_ns - shift_ns for c, stamp_ns in together.items()} | self._last_ns

    def _take(self, images: Images, origins_ns: dict[int, int]) -> Match:
        stamps_ns = {camera: stamp_ns_of(image) for camera, image in images.items()}
        known = [stamps_ns[c] - origins_ns[c] for c in stamps_ns if c in origins_ns]
        elapsed_ns = median_low(known or [0])
        self._last_ns = stamps_ns | {c: origin + elapsed_ns for c, origin in origins_ns.items()}
        # A place moves only part of the way, or a stamp's jitter would count twice.
        for camera, stamp_ns in stamps_ns.items():
            self._last_ns[camera] += (stamp_ns - self._last_ns[camera]) // _SETTLING_FRAMES
        self._used_ns |= stamps_ns
        # Older images would hold their memory, and could still complete a stale set.
        for camera, queue in enumerate(self._queues):
            last_ns = (
                stamps_ns.get(camera) or self._last_ns.get(camera, inf) + self._tolerance_ns() / 2
            )
            for stale_ns in [s for s in queue if s <= last_ns]:
                del queue[stale_ns]
        return Match(images, missing(elapsed_ns, self.cadence.period_ns))

    def _tolerance_ns(self) -> float:
        """How far a camera may stray from its place in a frame."""
        return min(self._max_skew_ns, _STRAY_SHARE * self.cadence.shortest_period_ns)

    def _starved_ns(self) -> float:
        return max(_BRIDGED_NS, GAP_PERIODS * self.cadence.period_ns)

    def _skew_ns(self, cameras: Collection[int]) -> float:
        return span_ns(self.cadence.tightest(cameras).values())

    def _allowed_skew_ns(self, cameras: Collection[int]) -> int:
        """Above a true frame's span, and below that of one patched with a neighbour's image."""
        period_ns = self.cadence.period_ns
        halfway_ns = (self._skew_ns(cameras) + period_ns) / 2
        return round(min(self._max_skew_ns, _PERIOD_SHARE * period_ns, halfway_ns))
