"""Reads a rosbag2 recording: a folder, or a bare .mcap or .db3 file."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rosbags.rosbag2 import Reader

from fiery_ros.bags.typestore import typestore
from fiery_ros.errors import FieryError, first_line
from fiery_ros.messages.fields import Message

_REPAIR = "repair a cut-off recording with `mcap recover` or `ros2 bag reindex`"


class Bag:
    def __init__(self, path: Path, reader: Reader) -> None:
        self.path, self._reader = path, reader
        self._connections = [c for c in reader.connections if c.msgcount]
        self.types = {connection.topic: connection.msgtype for connection in self._connections}

    def count(self, topics: Collection[str]) -> int:
        return sum(c.msgcount for c in self._connections if c.topic in topics)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Message]]:
        """Topic, log time in nanoseconds and message, in the order of recording."""
        connections = [c for c in self._connections if c.topic in topics]
        if not connections:  # To rosbags, none means all.
            return
        try:
            for connection, logged_ns, data in self._reader.messages(connections):
                message = typestore().deserialize_cdr(data, connection.msgtype)
                yield connection.topic, logged_ns, message
        except Exception as error:  # Each storage and codec has errors of its own.
            raise FieryError(f"{self.path} is damaged ({first_line(error)}): {_REPAIR}.") from error


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    cure = "give a folder with a metadata.yaml, or a .mcap or .db3 file"
    try:
        reader = Reader(path)
        reader.open()
    except FileNotFoundError as error:
        cause = "has no metadata.yaml" if path.exists() else "does not exist"
        raise FieryError(f"{path} {cause}, so it is no ROS 2 bag: {cure}.") from error
    except Exception as error:  # Each storage and codec has errors of its own.
        cause = first_line(error)
        raise FieryError(
            f"{path} is no readable ROS 2 bag ({cause}): {cure}; {_REPAIR}."
        ) from error
    with closing(reader):
        yield Bag(path, reader)
