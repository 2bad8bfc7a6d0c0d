"""rosbags' message classes: the standard ones, and ours from `msg/`."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from fiery_ros.inputs.topics import COMPRESSED_VIDEO, FFMPEG_PACKET
from fiery_ros.message_fields import Message

# Types from outside a distribution's core. Humble's bags do not hold their definitions.
_VIDEO_FIELDS = {
    COMPRESSED_VIDEO: (
        "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format"
    ),
    FFMPEG_PACKET: (
        "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, "
        "uint8 flags, bool is_bigendian, uint8[] data"
    ),
}


@cache
def typestore() -> Typestore:
    # The types that we read and write are the same from Humble on.
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in (Path(__file__).parent / "msg").glob("*.msg"):
        store.register(get_types_from_msg(path.read_text(), f"fiery_ros/msg/{path.stem}"))
    for kind, fields in _VIDEO_FIELDS.items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), kind))
    return store


def new(message_type: str, /, **fields: Any) -> Message:
    """The `Factory` for rosbags' classes, which have no defaults of their own."""
    return _new(message_type.replace("/", "/msg/"), fields)


def _new(full_type: str, fields: dict[str, Any]) -> Message:
    return typestore().types[full_type](**(_defaults(full_type) | fields))


@cache
def _defaults(full_type: str) -> dict[str, Any]:
    return {name: _zero(*kind) for name, kind in typestore().fielddefs[full_type][1]}


def _zero(node: Nodetype, detail: Any) -> Any:
    if node == Nodetype.NAME:
        return _new(detail, {})
    if node == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    (item_node, item), length = detail
    length = length if node == Nodetype.ARRAY else 0
    if item_node == Nodetype.BASE and item[0] != "string":
        return np.zeros(length, item[0])
    return [_zero(item_node, item)] * length
