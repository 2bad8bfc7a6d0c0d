"""Writes messages into a folder, as a rosbag2 in MCAP."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from fiery_ros.bags.typestore import typestore
from fiery_ros.inputs.topics import TF_STATIC
from fiery_ros.interrupts import uninterrupted
from fiery_ros.message_fields import Message
from fiery_ros.storage import check_destination

# The newest that Humble plays.
_ROSBAG2_VERSION: Final = 8
_NEVER = QosTime(0, 0)
# A player offers what was recorded, and tf2 takes mounts only from a publisher that keeps them.
_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=_NEVER,
    lifespan=_NEVER,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_NEVER,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, logged_ns: int, message: Message, is_latched: bool = False) -> None:
        store, kind = typestore(), message.__msgtype__
        if topic not in self._connections:
            offers = [_LATCHED] if is_latched or topic == TF_STATIC else []
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=store, offered_qos_profiles=offers
            )
        self._writer.write(self._connections[topic], logged_ns, store.serialize_cdr(message, kind))


@contextmanager
def create_bag(folder: Path) -> Iterator[BagWriter]:
    """Whatever ends the block, what was written until then opens."""
    check_destination(folder)
    # rosbags insists on making the folder itself, and ours may be there already, as a mount is.
    inner = folder / "fiery"
    writer = Writer(inner, version=_ROSBAG2_VERSION, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    writer.open()
    try:
        yield BagWriter(writer)
    finally:
        with uninterrupted():
            writer.close()
            for file in [*inner.iterdir()]:
                file.rename(folder / file.name)
            inner.rmdir()
