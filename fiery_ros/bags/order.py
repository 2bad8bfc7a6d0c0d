"""The order in which a bag's messages are taken: as recorded, unless that belies their stamps."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from heapq import merge
from operator import itemgetter
from tempfile import TemporaryFile

from tqdm import tqdm

from fiery_ros.bags.reader import Bag
from fiery_ros.bags.typestore import typestore
from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs.video import codec_of
from fiery_ros.message_fields import Message, stamp_ns_of

_Logged = tuple[str, int, Message]

# What the pipeline bridges: a message that is late, and poses that are early.
_LATE_NS, _EARLY_NS = NS_PER_S // 4, 5 * NS_PER_S


@dataclass
class _Stamps:
    count: int = 0
    steps_back: int = 0
    first_ns: int = 0
    last_ns: int = 0
    lowest_ns: int = 0
    highest_ns: int = 0
    jumps_back: bool = False
    returns: bool = False  # To its first stamp

    def add(self, stamp_ns: int) -> None:
        if not self.count:
            self.first_ns = self.last_ns = self.lowest_ns = stamp_ns
        jumps_back = stamp_ns < self.last_ns - _LATE_NS
        self.jumps_back |= jumps_back
        self.returns |= jumps_back and stamp_ns == self.first_ns
        self.steps_back += stamp_ns < self.last_ns
        self.count, self.last_ns = self.count + 1, stamp_ns
        self.lowest_ns = min(self.lowest_ns, stamp_ns)
        self.highest_ns = max(self.highest_ns, stamp_ns)

    @property
    def restarts(self) -> bool:
        """Whether it is the clock that goes back, now and then, and not the order that is mixed."""
        return self.returns or (self.jumps_back and 6 * self.steps_back <= self.count)


def in_order(
    bag: Bag, topics: Collection[str], images: Collection[str], poses: Collection[str]
) -> Iterator[_Logged]:
    """Where they come by their stamps, each stamp stands for the log time.

    The recorded order is one pass, and shows faults of a clock as the node would have met them.
    """
    stamps, is_late = defaultdict[str, _Stamps](_Stamps), False
    newest_image_ns = newest_pose_ns = 0
    packets_ns = defaultdict[str, list[int]](list)
    scanned = [*images, *poses]
    scan = tqdm(bag.messages(scanned), "Reading", bag.count(scanned), False, disable=None, delay=2)
    for topic, _, message in scan:
        stamp_ns, seen = _stamp_ns(message), stamps[topic]
        if codec_of(message):
            packets_ns[topic].append(stamp_ns)
        if topic in images:
            newest_image_ns = max(newest_image_ns, stamp_ns)
            due_ns = max(newest_image_ns - _LATE_NS, newest_pose_ns - _EARLY_NS)
            is_late |= stamp_ns < due_ns and stamp_ns != seen.last_ns
        elif stamp_ns > seen.highest_ns:
            newest_pose_ns = stamp_ns
            is_late |= stamp_ns < newest_image_ns - _LATE_NS
        seen.add(stamp_ns)

    cameras = [stamps[topic] for topic in images]
    apart_ns = max(c.lowest_ns for c in cameras) - min(c.highest_ns for c in cameras)
    if not is_late or apart_ns > _EARLY_NS or any(camera.restarts for camera in cameras):
        return bag.messages(topics)

    def by_stamps(topic: str) -> Iterator[_Logged]:
        if (
            topic in packets_ns
        ):  # Video stays in its encoder's order, whatever B-frames do to stamps.
            packets = zip(sorted(packets_ns[topic]), bag.messages([topic]), strict=False)
            return ((topic, stamp_ns, message) for stamp_ns, (*_, message) in packets)
        return _sorted(bag, topic) if stamps[topic].steps_back else _stamped(bag, topic)

    return merge(*map(by_stamps, topics), key=itemgetter(1))


def _stamped(bag: Bag, topic: str) -> Iterator[_Logged]:
    return ((topic, _stamp_ns(message), message) for *_, message in bag.messages([topic]))


def _sorted(bag: Bag, topic: str) -> Iterator[_Logged]:
    """Through a temporary file, because a camera's images need not fit into memory."""
    store, kind = typestore(), bag.types[topic]
    with TemporaryFile() as file:
        places = [
            (stamp_ns, file.tell(), file.write(store.serialize_cdr(message, kind)))
            for _, stamp_ns, message in _stamped(bag, topic)
        ]
        for stamp_ns, start, size in sorted(places):
            file.seek(start)
            yield topic, stamp_ns, store.deserialize_cdr(file.read(size), kind)


def _stamp_ns(message: Message) -> int:
    return max(map(stamp_ns_of, getattr(message, "transforms", [message])), default=0)
