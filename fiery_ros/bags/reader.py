"""Reads a rosbag2 recording: a folder, or a bare .mcap or .db3 file."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from rosbags.rosbag2 import Reader

from fiery_ros.bags.salvage import CutMcap, CutSqlite, Record
from fiery_ros.bags.typestore import typestore
from fiery_ros.errors import FieryError, first_line
from fiery_ros.geometry import NS_PER_S
from fiery_ros.message_fields import Message

FOREIGN_CURE = "for nuScenes or Lyft, make a ROS 2 bag with fiery convert"
_SALVAGE: dict[str, type[CutMcap | CutSqlite]] = {".mcap": CutMcap, ".db3": CutSqlite}
_NOT_ROS_2 = re.compile("Profile is not ros2|Serialization format")


class _Whole:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.topics = [(c.topic, c.msgtype, c.msgcount) for c in reader.connections]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        if wanted := [c for c in self._reader.connections if c.topic in topics]:  # None means all.
            for connection, logged_ns, data in self._reader.messages(wanted):
                yield connection.topic, logged_ns, data


_Part = _Whole | CutMcap | CutSqlite


class Bag:
    """What cannot be read is left out, without an error. `damage` tells of it."""

    def __init__(self, path: Path, parts: Sequence[_Part], fault: str) -> None:
        self.path, self._parts, self._fault = path, parts, fault
        self._topics = [topic for part in parts for topic in part.topics if topic[2]]
        self.types = {topic: kind for topic, kind, _ in self._topics}
        self._logged_ns: set[int] = set()  # The first and the last that were read

    def count(self, topics: Collection[str]) -> int:
        return sum(count for topic, _, count in self._topics if topic in topics)

    @property
    def damage(self) -> str:
        if not self._fault:
            return ""
        first_ns, last_ns = min(self._logged_ns, default=0), max(self._logged_ns, default=0)
        return (
            f"{self.path} is cut off or damaged ({self._fault}). It was read for "
            f"{(last_ns - first_ns) / NS_PER_S:.1f} s, to log time {last_ns / NS_PER_S:.3f}."
        )

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Message]]:
        """Topic, log time in nanoseconds and message, in the order of recording."""
        for part in self._parts:
            with self._noting_damage():
                for topic, logged_ns, data in part.records(topics):
                    message = None
                    with self._noting_damage():
                        message = typestore().deserialize_cdr(data, self.types[topic])
                    if message:
                        seen_ns = logged_ns, *self._logged_ns
                        self._logged_ns = {min(seen_ns), max(seen_ns)}
                        yield topic, logged_ns, message

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each storage and codec has errors of its own.
            self._fault = self._fault or first_line(error)


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    with ExitStack() as opened:

        def whole(source: Path) -> _Whole:
            reader = Reader(source)
            reader.open()
            return _Whole(opened.enter_context(closing(reader)))

        parts: list[_Part] = []
        try:
            parts, fault = [whole(path)], ""
        except Exception as error:  # Each storage and codec has errors of its own.
            fault = "it has no metadata.yaml" if _lacks_metadata(path) else first_line(error)
            if _NOT_ROS_2.search(fault):
                raise FieryError(f"{path} is no ROS 2 bag ({fault}): {FOREIGN_CURE}.") from error
        for file in _storage_files(path) if fault else []:
            readers: list[Callable[[Path], _Part]] = [whole, _SALVAGE[file.suffix]]
            for read in readers:
                with suppress(Exception):
                    parts.append(read(file))
                    break
        bag = Bag(path, parts, fault)
        if fault and not bag.types:
            cause = fault if path.exists() else "it does not exist"
            raise FieryError(
                f"{path} is no readable ROS 2 bag ({cause}): "
                "give a folder with a metadata.yaml, or a .mcap or .db3 file."
            )
        yield bag


def _lacks_metadata(path: Path) -> bool:
    return path.is_dir() and not (path / "metadata.yaml").exists()


def _storage_files(path: Path) -> list[Path]:
    """In the order of their splits, whose numbers have no leading zeros."""
    files = [file for file in [path, *path.glob("*")] if file.suffix in _SALVAGE and file.is_file()]
    return sorted(files, key=lambda file: (len(file.name), file.name))
