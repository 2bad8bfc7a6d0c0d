"""The order in which a bag's messages are taken: as recorded, unless that belies their stamps."""

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice
from operator import itemgetter

from fiery_ros.bags.reader import Bag
from fiery_ros.geometry import NS_PER_S
from fiery_ros.messages.fields import Message, stamp_ns_of
from fiery_ros.messages.sorter import TIME_JUMP_NS

_Logged = tuple[str, int, Message]

# Queues bridge less than this. Topics that start further apart do not share a clock, or a start.
_BRIDGED_NS, _SAME_START_NS = NS_PER_S // 4, 5 * NS_PER_S


def in_order(bag: Bag, topics: Sequence[str], leading: Sequence[str]) -> Iterator[_Logged]:
    """`leading` are the topics that every frame needs. By stamps, a stamp stands for the log time.

    The recorded order is one pass, and shows faults of the clock as the node would have met them.
    """
    if not _is_staggered(bag, leading):
        return bag.messages(topics)
    ordered = merge(*(_by_lap(bag, topic) for topic in topics), key=itemgetter(0))
    return ((topic, stamp_ns, message) for (_, stamp_ns), topic, message in ordered)


def _is_staggered(bag: Bag, topics: Sequence[str]) -> bool:
    """Whether a topic's first message was logged well after others with the same stamp."""
    firsts_ns = {t: _stamp_ns(m) for name in topics for t, _, m in islice(bag.messages([name]), 1)}
    start_ns = min(filter(None, firsts_ns.values()), default=0)
    waiting = {t: ns for t, ns in firsts_ns.items() if 0 <= ns - start_ns < _SAME_START_NS}
    for topic, _, message in bag.messages([*waiting]):
        waiting.pop(topic, None)
        if not waiting or _stamp_ns(message) - min(waiting.values()) > _BRIDGED_NS:
            break
    return bool(waiting)


def _by_lap(bag: Bag, topic: str) -> Iterator[tuple[tuple[int, int], str, Message]]:
    lap = last_ns = 0
    for _, _, message in bag.messages([topic]):
        stamp_ns = _stamp_ns(message) or last_ns
        lap, last_ns = lap + (stamp_ns < last_ns - 2 * TIME_JUMP_NS), stamp_ns
        yield (lap, stamp_ns), topic, message


def _stamp_ns(message: Message) -> int:
    return max(map(stamp_ns_of, getattr(message, "transforms", [message])), default=0)
