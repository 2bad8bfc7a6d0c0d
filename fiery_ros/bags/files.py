"""Reads one storage file. One that was not closed, as after a loss of power, as far as it goes."""

import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.records import Channel, Message, Schema

from fiery_ros.errors import first_line

Record = tuple[str, int, bytes]  # Topic, log time in nanoseconds, data


class Topic(NamedTuple):
    name: str
    kind: str
    encoding: str


class McapFile:
    is_closed = True  # Or else it has a fault

    def __init__(self, path: Path, opened: ExitStack) -> None:
        self._path, self.fault = path, ""
        self.counts = Counter[Topic]()
        self._indexed: SeekingReader | None = None
        reader = SeekingReader(opened.enter_context(path.open("rb")), validate_crcs=True)
        with suppress(Exception):  # The summary is optional, and so is each of its parts.
            if (summary := reader.get_summary()) and summary.statistics and summary.channels:
                counts = summary.statistics.channel_message_counts
                for channel in summary.channels.values():
                    schema = summary.schemas[channel.schema_id] if channel.schema_id else None
                    self.counts[_topic(schema, channel)] += counts.get(channel.id, 0)
                self._indexed = reader if summary.chunk_indexes else None
        if not self.counts.total():
            try:
                self.counts.update(_topic(schema, channel) for schema, channel, _ in self._scan())
            except Exception as error:  # Each codec has errors of its own.
                self.fault = (
                    "it ends within a record" if isinstance(error, EndOfFile) else first_line(error)
                )

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        found = self._indexed.iter_messages(topics) if self._indexed else self._scan()
        if self.fault:  # A tail of zeros may begin inside the last message, so it is not trusted.
            found = (one for one, _ in pairwise(found))
        return (
            (c.topic, message.log_time, message.data)
            for _, c, message in found
            if c.topic in topics
        )

    def _scan(self) -> Iterator[tuple[Schema | None, Channel, Message]]:
        with self._path.open("rb") as file:
            yield from NonSeekingReader(file, True).iter_messages(log_time_order=False)


def _topic(schema: Schema | None, channel: Channel) -> Topic:
    return Topic(channel.topic, schema.name if schema else "", channel.message_encoding)


class SqliteFile:
    def __init__(self, path: Path, opened: ExitStack) -> None:
        uri, self.fault = f"{path.absolute().as_uri()}?immutable=1", ""
        self._file = opened.enter_context(closing(sqlite3.connect(uri, uri=True)))
        tables = [*self._rows("SELECT name FROM sqlite_master")]
        self._file.execute("PRAGMA writable_schema = ON")  # Or a file that is too short is refused.
        named = self._rows("SELECT id, name, type, serialization_format FROM topics")
        self._topics = {number: Topic(*topic) for number, *topic in named}
        counts = Counter(row[0] for row in self._rows("SELECT topic_id FROM messages NOT INDEXED"))
        self.counts = Counter({topic: counts[number] for number, topic in self._topics.items()})
        # From Iron on, the recorder stores its counts when it closes the file.
        stored = self._rows("SELECT metadata FROM metadata") if ("metadata",) in tables else ()
        self.is_closed = any(re.search("message_count: [1-9]", text) for (text,) in stored)

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        numbers = [number for number, topic in self._topics.items() if topic.name in topics]
        wanted = f"WHERE topic_id IN ({', '.join('?' * len(numbers))})"
        query = f"NOT INDEXED {wanted}" if self.fault else f"{wanted} ORDER BY timestamp"
        rows = self._file.execute(
            f"SELECT topic_id, timestamp, data FROM messages {query}", numbers
        )
        return ((self._topics[number].name, logged_ns, data) for number, logged_ns, data in rows)

    def _rows(self, query: str) -> Iterator[Any]:
        try:
            yield from self._file.execute(query)
        except sqlite3.DatabaseError as error:
            self.fault = first_line(error)
