"""Groups the cameras' images into frames by their stamps, for the node and for replay.

The slowest cameras set the pace. Each camera has a place in the frame, which is how early or late
it exposes, and gives the image nearest to that place. So stagger never mixes two triggers.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import inf
from statistics import median_low
from typing import NamedTuple

from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs.camera_stream import PATIENCE_NS, CameraStream, missing
from fiery_ros.inputs.clock_jumps import ClockJumpDetector
from fiery_ros.message_fields import Message

_NEAR_PERIODS = 0.75  # An image this far from its place is no longer part of the frame.
_SAME_RATE = 0.9  # Two cameras have one rate if their periods are nearer than this ratio.


class Assembled(NamedTuple):
    images: dict[str, Message]  # By camera
    late: list[str]  # The cameras that are no longer waited for, until they are back in a frame


class Incomplete(NamedTuple):
    """Frames that lost most or all of their images."""

    frames: int


class ImagesLost(NamedTuple):
    camera: str
    images: int


class CameraFault(NamedTuple):
    camera: str
    problem: str  # A sentence without its subject


class ClockReset:
    """Time has gone back. The frames before this event are of the old time."""


Event = Assembled | Incomplete | ImagesLost | CameraFault | ClockReset


class FrameAssembler:
    def __init__(self, max_skew_s: float) -> None:
        self._cameras: dict[str, CameraStream] = {}
        self._max_skew_ns = round(max_skew_s * NS_PER_S)
        self._jumps = ClockJumpDetector(PATIENCE_NS)
        self._period_ns = NS_PER_S // 2  # Until a camera has sent two images
        self._last_ns = self._last_stamp_ns = -inf  # The last frame's time, and its newest stamp

    def watch(self, names: Sequence[str]) -> None:
        """The cameras may change at any time. Those that stay lose no image by that."""
        self._cameras = {name: self._cameras.get(name) or CameraStream(name) for name in names}

    def add(self, name: str, stamp_ns: int, image: Message) -> list[Event]:
        camera, running = self._cameras[name], self._running()
        if stamp_ns == camera.previous_ns:
            return [CameraFault(name, "repeats one stamp: restart its driver.")]
        camera.previous_ns = stamp_ns
        now_ns = median_low([c.stamps_ns[-1] for c in running if c.stamps_ns] or [stamp_ns])
        if self._jumps.is_usual(stamp_ns, now_ns, camera.newest_ns):
            self._jumps.agree(name)
            return [self._queue(name, stamp_ns, image), *self._frames()]

        held = self._jumps.differ(name, stamp_ns, image, [c.name for c in running])
        if not held:
            problem = "has gone back in time, and is" if stamp_ns < now_ns else "is"
            offset = f"{(stamp_ns - now_ns) / NS_PER_S:+.1f} s off the others"
            return [CameraFault(name, f"{problem} {offset}: put it on their clock.")]
        events = self.finish()
        if stamp_ns < now_ns:
            events.append(ClockReset())
            self._last_ns = self._last_stamp_ns = -inf
        for camera in self._cameras.values():
            camera.waiting.clear()
            camera.stamps_ns.clear()
        held = [one for one in held if one[0] in self._cameras]
        return [*events, *(self._queue(*one) for one in held), *self._frames()]

    def finish(self) -> list[Event]:
        """Makes frames of the images that are waiting, as no more will come."""
        return [*self._frames(may_wait=False)]

    def _queue(self, name: str, stamp_ns: int, image: Message) -> ImagesLost:
        # One period at the most, so that a wrong stamp makes no other camera late.
        newest_ns = max(camera.newest_ns for camera in self._cameras.values())
        progress_ns = min(stamp_ns - newest_ns, self._period_ns) if newest_ns > -inf else 0
        for camera in self._cameras.values():
            camera.silence_ns += max(round(progress_ns), 0)
        return ImagesLost(name, self._cameras[name].add(stamp_ns, image))

    def _running(self) -> list[CameraStream]:
        cameras = self._cameras.values()
        return [c for c in cameras if c.silence_ns <= PATIENCE_NS + self._period_of(c)]

    def _period_of(self, camera: CameraStream) -> int:
        return camera.period_ns or self._period_ns

    def _pacers(self, running: list[CameraStream]) -> list[CameraStream]:
        """The slowest cameras, which set the period. A slow one does only if most are as slow."""
        if periods_ns := [camera.period_ns for camera in running if camera.period_ns]:
            longest_ns = max(PATIENCE_NS, median_low(periods_ns) / _SAME_RATE)
            self._period_ns = max(ns for ns in periods_ns if ns <= longest_ns)
        return [c for c in running if _SAME_RATE < self._period_of(c) / self._period_ns <= 1]

    def _frames(self, may_wait: bool = True) -> Iterator[Event]:
        cameras, running = self._cameras.values(), self._running()
        pacers = self._pacers(running)
        if not running or (may_wait and not all(camera.period_ns for camera in running)):
            return
        interval_ns = min(camera.usual_interval_ns or self._period_ns for camera in pacers)
        pacer, near_ns = (
            max(pacers, key=lambda c: len(c.stamps_ns)),
            _NEAR_PERIODS * self._period_ns,
        )
        if self._last_ns == -inf or any(c.stamps_ns and c.place_ns is None for c in cameras):
            self._place(pacer, interval_ns)

        while True:
            origin_ns = pacer.place_ns or 0
            places_ns = {c: origin_ns if c.place_ns is None else c.place_ns for c in cameras}
            for camera, place_ns in places_ns.items():  # Too old for any frame to come
                camera.discard_until(self._last_ns + place_ns + self._period_ns - near_ns)
            # The next frame's time is that of the pacers' oldest images.
            firsts_ns = sorted(min(c.waiting) - places_ns[c] for c in pacers if c.waiting)
            if not firsts_ns:
                return
            time_ns = median_low(ns for ns in firsts_ns if ns < firsts_ns[0] + near_ns)
            chosen_ns: dict[CameraStream, int] = {}
            for camera, place_ns in places_ns.items():
                reach_ns = min(_NEAR_PERIODS * camera.usual_interval_ns or near_ns, near_ns)
                stamp_ns, better_until_ns = camera.nearest_ns(time_ns + place_ns, reach_ns)
                next_ns = camera.newest_ns + self._period_of(camera)
                if may_wait and camera in running and next_ns < better_until_ns:
                    return
                if stamp_ns is not None:
                    chosen_ns[camera] = stamp_ns
            yield Incomplete(missing(time_ns - self._last_ns, interval_ns))
            yield from self._take(chosen_ns, running, pacers)
            self._last_ns = time_ns
            self._place(pacer, interval_ns)

    def _place(self, pacer: CameraStream, interval_ns: int) -> None:
        """Follows the cameras' phases against `pacer`'s. One that has stopped keeps its place."""
        origin_ns, placed = pacer.place_ns or 0, dict[CameraStream, int]()
        near_ns = _NEAR_PERIODS * interval_ns
        for camera in self._cameras.values():
            offsets_ns = [ns for ns in camera.offsets_ns(pacer) if abs(ns) < near_ns]
            is_fast = self._period_of(camera) <= _SAME_RATE * self._period_ns
            if offsets_ns:
                place_ns = origin_ns + median_low(offsets_ns)
                if camera.place_ns is not None and not is_fast:  # It stays in the same frame.
                    place_ns -= round((place_ns - camera.place_ns) / interval_ns) * interval_ns
                camera.place_ns = place_ns
            if camera.place_ns is not None and not is_fast:
                placed[camera] = camera.place_ns

        # A frame should end where the longest time passes without an exposure. Moving that end
        # costs part of a period, so it takes a gap twice as long as the one that ends it now.
        ranked_ns = sorted(placed.values())
        gap_ns, end_ns = max(((b - a, a) for a, b in pairwise(ranked_ns)), default=(0, 0))
        if gap_ns and gap_ns > 2 * (ranked_ns[0] + interval_ns - ranked_ns[-1]):
            for camera, place_ns in placed.items():
                camera.place_ns = place_ns + interval_ns * (place_ns <= end_ns)

    def _take(
        self,
        chosen_ns: dict[CameraStream, int],
        running: list[CameraStream],
        pacers: list[CameraStream],
    ) -> Iterator[Event]:
        def within_skew(first_ns: int) -> list[CameraStream]:
            return [c for c, ns in chosen_ns.items() if 0 <= ns - first_ns <= self._max_skew_ns]

        kept = max(map(within_skew, sorted(chosen_ns.values())), key=len)
        images = {camera.name: camera.waiting[chosen_ns[camera]] for camera in kept}
        for camera, stamp_ns in chosen_ns.items():
            camera.discard_until(stamp_ns)
            if camera not in kept:
                span_ms = (max(chosen_ns.values()) - min(chosen_ns.values())) / 1e6
                problem = f"is left out, as the stamps span {span_ms:.0f} ms: raise max_skew_s."
                yield CameraFault(camera.name, problem)
        for camera in running:
            if _SAME_RATE * camera.period_ns > self._period_ns:
                rate = f"{NS_PER_S / camera.period_ns:.1f} Hz"
                yield CameraFault(camera.name, f"sends at only {rate}: raise its rate.")
        newest_ns = max(chosen_ns[camera] for camera in kept)
        if 2 * len(kept) < len(pacers) or newest_ns <= self._last_stamp_ns:
            yield Incomplete(1)
        else:
            self._last_stamp_ns = newest_ns
            yield Assembled(images, [c.name for c in self._cameras.values() if c not in running])
