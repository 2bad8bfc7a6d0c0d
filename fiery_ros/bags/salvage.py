"""Reads as far as it goes a storage file that was not closed, as after a loss of power."""

import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

from rosbags.rosbag2.storage_mcap import McapReader

Record = tuple[str, int, bytes]  # Topic, log time in nanoseconds, CDR

_MCAP_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")  # Its kind, and its length
_DATA_KINDS = range(0x01, 0x0F)


class CutMcap:
    """rosbags' scan of a file without an index, told where the whole records end."""

    def __init__(self, path: Path) -> None:
        self._path, size = path, path.stat().st_size
        with path.open("rb") as file:
            if file.read(len(_MCAP_MAGIC)) != _MCAP_MAGIC:
                raise ValueError("it is no MCAP file")
            ends = [file.tell()]
            while len(header := file.read(_RECORD.size)) == _RECORD.size:
                kind, length = _RECORD.unpack(header)
                if kind not in _DATA_KINDS or file.tell() + length > size:
                    break
                ends.append(file.seek(length, 1))
            # A tail of zeros may begin inside the last record, so that one is not trusted.
            self._end = ends[-2] if header and not any(header) and len(ends) > 1 else ends[-1]
        with closing(self._reader()) as reader:
            reader.meta_scan()
            counts = reader.statistics.channel_message_counts if reader.statistics else {}
            self._connections = [
                c._replace(msgcount=counts.get(c.id, 0)) for c in reader.connections
            ]
        self.topics = [(c.topic, c.msgtype, c.msgcount) for c in self._connections]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        wanted = [connection for connection in self._connections if connection.topic in topics]
        with closing(self._reader()) as reader:
            for connection, logged_ns, data in reader.messages_scan(wanted):
                yield connection.topic, logged_ns, data

    def _reader(self) -> McapReader:
        reader = McapReader(self._path)
        reader.bio = self._path.open("rb")
        reader.data_start, reader.data_end = len(_MCAP_MAGIC), self._end
        return reader


class CutSqlite:
    def __init__(self, path: Path) -> None:
        self._uri = f"{path.absolute().as_uri()}?immutable=1"
        named = [*self._rows("SELECT id, name, type FROM topics")]
        if not named:
            raise ValueError("it has no readable topics")
        self._names = {number: name for number, name, _ in named}
        counts = Counter(row[0] for row in self._rows("SELECT topic_id FROM messages NOT INDEXED"))
        self.topics = [(name, kind, counts[number]) for number, name, kind in named]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        numbers = [number for number, name in self._names.items() if name in topics]
        marks = ", ".join("?" * len(numbers))
        columns = "SELECT topic_id, timestamp, data FROM messages NOT INDEXED"
        for number, logged_ns, data in self._rows(
            f"{columns} WHERE topic_id IN ({marks})", *numbers
        ):
            yield self._names[number], logged_ns, data

    def _rows(self, query: str, *values: int) -> Iterator[sqlite3.Row]:
        with closing(sqlite3.connect(self._uri, uri=True)) as file, suppress(sqlite3.DatabaseError):
            file.execute("PRAGMA writable_schema = ON")  # Or a file that is too short is refused.
            yield from file.execute(query, values)
