"""Tells a new run of the clock from one camera's bad stamps, and starts matching afresh."""

from collections.abc import Callable, Sequence

from fiery_ros.diagnostics.health import Health
from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs.matching import Images, Match, Matcher
from fiery_ros.message_fields import Message, stamp_ns_of

# A stamp further back than this is not just a late image.
TIME_JUMP_NS = NS_PER_S // 2


class Sorter:
    """Images in, the images of each frame out. `health` hears what became of all."""

    def __init__(
        self,
        topics: Sequence[str],
        matcher: Matcher,
        health: Health,
        on_restart: Callable[[Sequence[Images]], None],
    ) -> None:
        self._topics, self.matcher = topics, matcher
        self._health, self._on_restart = health, on_restart
        # It outlasts a restart, or a frozen image would be matched when its stamp comes round.
        self._previous_ns: dict[int, int] = {}
        self._gone_back: Images = {}

    def add(self, camera: int, image: Message) -> list[Images]:
        topic, stamp_ns, cadence = self._topics[camera], stamp_ns_of(image), self.matcher.cadence
        self._health.heard(topic)
        if stamp_ns == self._previous_ns.get(camera):
            return self._unusable(camera, "repeats one stamp: restart its driver.")
        self._previous_ns[camera] = stamp_ns
        self._gone_back.pop(camera, None)
        if stamp_ns >= cadence.newest_ns(camera) - TIME_JUMP_NS:
            return self._match(camera, image)
        if not self.matcher.is_past(camera, stamp_ns):  # It is the stamp before that was wrong.
            self.matcher.forget(camera)
            return self._match(camera, image)

        self._gone_back[camera] = image
        voters = {*range(len(self._topics))} - cadence.stopped
        if 2 * len(self._gone_back.keys() & voters) <= len(voters):
            return self._unusable(camera, "has gone back in time: put it on the others' clock.")
        self._on_restart(self.finish())
        early, self._gone_back = self._gone_back, {}
        self.matcher.restart({index: stamp_ns_of(first) for index, first in early.items()})
        return [images for pair in early.items() for images in self._match(*pair)]

    def finish(self) -> list[Images]:
        frames = self._counted(self.matcher.finish())
        self._health.incomplete(self.matcher.waiting())
        return frames

    def _match(self, camera: int, image: Message) -> list[Images]:
        stamp_ns, cadence = stamp_ns_of(image), self.matcher.cadence
        if stamp_ns > cadence.newest_ns(camera):
            self._health.lost(self._topics[camera], cadence.add(camera, stamp_ns))
        if offset_ns := cadence.offset_ns(stamp_ns):
            off = f"is {offset_ns / NS_PER_S:+.1f} s off the others: put it on their clock."
            self._unusable(camera, off)
        return self._counted(self.matcher.add(camera, image))

    def _unusable(self, camera: int, problem: str) -> list[Images]:
        topic = self._topics[camera]
        self._health.suspect(topic, f"{topic} {problem}")
        return []

    def _counted(self, matches: Sequence[Match]) -> list[Images]:
        for images, passed_over in matches:
            self._health.incomplete(passed_over)
            self._health.matched([self._topics[camera] for camera in images])
        return [match.images for match in matches]
