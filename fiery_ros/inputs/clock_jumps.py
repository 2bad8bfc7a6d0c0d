"""Tells a jump of the cameras' clock from bad stamps of a few cameras."""

from collections.abc import Collection

from fiery_ros import limits
from fiery_ros.geometry import NS_PER_S
from fiery_ros.message_fields import Message

# Stamps further behind or ahead of the cameras' time than this are on a different clock.
BEHIND_NS, AHEAD_NS = NS_PER_S // 2, 5 * NS_PER_S // 4


class ClockJumpDetector:
    """Holds the images that are on a different clock, so that a jump loses none of them."""

    def __init__(self, patience_ns: int) -> None:
        self._patience_ns = patience_ns
        self._held: list[tuple[str, int, Message]] = []
        self._alone_since_ns: dict[str, int] = {}

    def is_usual(self, stamp_ns: int, now_ns: int, own_newest_ns: float) -> bool:
        """A camera may lag behind the others' time, `now_ns`, further than behind itself."""
        oldest_ns = max(now_ns - BEHIND_NS, min(now_ns, own_newest_ns) - self._patience_ns)
        return oldest_ns <= stamp_ns <= now_ns + AHEAD_NS

    def agree(self, camera: str) -> None:
        """The camera has sent an image on the usual clock."""
        self._held = [held for held in self._held if held[0] != camera]
        self._alone_since_ns.clear()

    def differ(
        self, camera: str, stamp_ns: int, image: Message, running: Collection[str]
    ) -> list[tuple[str, int, Message]]:
        """The new clock's images, once most running cameras use it or the old one has stopped."""
        self._held.append((camera, stamp_ns, image))
        alike = [held for held in self._held if abs(held[1] - stamp_ns) <= AHEAD_NS]
        self._held = [held for held in self._held if held[0] != camera]
        self._held += [held for held in alike if held[0] == camera][-limits.WAITING_IMAGES :]
        votes = {held[0] for held in alike}.intersection(running)
        alone_ns = stamp_ns - self._alone_since_ns.setdefault(camera, stamp_ns)
        if 2 * len(votes) <= len(running) and alone_ns <= self._patience_ns:
            return []
        self._held, self._alone_since_ns = [], {}
        return alike
