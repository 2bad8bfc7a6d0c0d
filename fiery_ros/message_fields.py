"""Stamps, points and poses inside messages."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy.spatial.transform import Rotation

from fiery_ros.geometry import NS_PER_S, Pose, make_pose

# An instance of rclpy's or of rosbags' class for a message type. Their fields have the same names.
Message: TypeAlias = Any


class Factory(Protocol):
    """Makes a message, such as `new("std_msgs/Header", frame_id="odom")`.

    Missing fields get their defaults. Numbers are Python's own, and numeric arrays are flat NumPy
    arrays of the field's type.
    """

    def __call__(self, message_type: str, /, **fields: Any) -> Message: ...


def header_of(message: Message) -> Message:
    """Foxglove's messages have its two fields as their own."""
    if hasattr(message, "header"):
        return message.header
    return SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)


def stamp_ns_of(message: Message) -> int:
    stamp = header_of(message).stamp
    return int(stamp.sec) * NS_PER_S + int(stamp.nanosec)


def frame_name(frame_id: str) -> str:
    """tf2 has no leading slashes, but recordings converted from ROS 1 do."""
    return frame_id.lstrip("/")


def xyz_of(vector: Message) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def rotation_of(quaternion: Message) -> Rotation:
    return Rotation.from_quat([*xyz_of(quaternion), quaternion.w])


def pose_of(transform: Message) -> Pose:
    return make_pose(rotation_of(transform.rotation), xyz_of(transform.translation))


def header(new: Factory, stamp_ns: int, frame_id: str = "") -> Message:
    sec, nanosec = divmod(stamp_ns, NS_PER_S)
    stamp = new("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
    return new("std_msgs/Header", stamp=stamp, frame_id=frame_id)


def point(new: Factory, xyz: Iterable[float]) -> Message:
    return new("geometry_msgs/Point", **_floats("xyz", xyz))


def vector(new: Factory, xyz: Iterable[float]) -> Message:
    return new("geometry_msgs/Vector3", **_floats("xyz", xyz))


def level_pose(new: Factory, position_m: Iterable[float], yaw_rad: float) -> Message:
    orientation = _quaternion(new, (0, 0, np.sin(yaw_rad / 2), np.cos(yaw_rad / 2)))
    return new("geometry_msgs/Pose", position=point(new, position_m), orientation=orientation)


def pose(new: Factory, pose: Pose) -> Message:
    position, orientation = point(new, pose[:3, 3]), _rotation(new, pose)
    return new("geometry_msgs/Pose", position=position, orientation=orientation)


def transform(new: Factory, pose: Pose) -> Message:
    translation, rotation = vector(new, pose[:3, 3]), _rotation(new, pose)
    return new("geometry_msgs/Transform", translation=translation, rotation=rotation)


def transforms(new: Factory, stamp_ns: int, links: Iterable[tuple[str, str, Pose]]) -> Message:
    """Each link is a parent frame, a child frame, and `parent_from_child`."""
    stamped = [
        new(
            "geometry_msgs/TransformStamped",
            header=header(new, stamp_ns, parent),
            child_frame_id=child,
            transform=transform(new, parent_from_child),
        )
        for parent, child, parent_from_child in links
    ]
    return new("tf2_msgs/TFMessage", transforms=stamped)


def _rotation(new: Factory, pose: Pose) -> Message:
    return _quaternion(new, Rotation.from_matrix(pose[:3, :3]).as_quat())


def _quaternion(new: Factory, xyzw: Iterable[float]) -> Message:
    return new("geometry_msgs/Quaternion", **_floats("xyzw", xyzw))


def _floats(names: str, values: Iterable[float]) -> dict[str, float]:
    # rclpy sends an int or a NumPy scalar in a float field as garbage.
    return dict(zip(names, map(float, values), strict=True))
