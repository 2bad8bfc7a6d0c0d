"""Ego poses and camera mounts, from tf and odometry messages."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from fiery_ros.errors import FrameError
from fiery_ros.geometry import BODY_FROM_OPTICAL, NS_PER_S, Pose, make_pose
from fiery_ros.inputs.ego_source import (
    EgoSource,
    Link,
    Odometry,
    choose_source,
    moving_frames,
    no_mount,
)
from fiery_ros.message_fields import Factory, Message, frame_name, stamp_ns_of, vector, xyz_of
from fiery_ros.mounts import parse_mount
from fiery_ros.settings import Settings

TF_CACHE_S = 10
# Across this, a hard turn or brake puts an interpolated pose about one cell off.
MAX_POSE_GAP_S = 1.2

_GAPS_KEPT = 10  # More than fit into the buffer.
_STANDSTILL_MPS = 0.5


class TransformBuffer(Protocol):
    def add(self, transform: Message, static: bool) -> None: ...

    def lookup(self, target: str, source: str, stamp_ns: int) -> Pose:
        """`target_from_source`, interpolated and never extrapolated, or else `LookupError`."""

    def clear(self) -> None:
        """Forget all but static transforms."""


@dataclass
class _Timeline:
    """When a moving link was heard. The buffer would interpolate across any gap."""

    newest_ns: int
    gaps_ns: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=_GAPS_KEPT))


class Poses:
    def __init__(self, settings: Settings, buffer: TransformBuffer, new: Factory) -> None:
        self._settings, self._buffer, self._new = settings, buffer, new
        self._links: dict[str, Link] = {}
        self._timelines: dict[str, _Timeline] = {}
        self._ego_links: list[str] = []
        self._odometry: dict[str, Odometry] = {}
        self._at_origin = self._twist_only = False
        self.given_mounts = {
            name: _pose(numbers) for name, numbers in map(parse_mount, settings.mounts)
        }

    def clear(self) -> None:
        self._buffer.clear()
        self._timelines.clear()

    def add_transforms(self, message: Message, static: bool) -> None:
        for transform in message.transforms:
            self._add(transform, static)

    def add_odometry(self, topic: str, message: Message) -> None:
        frames = map(frame_name, (message.header.frame_id, message.child_frame_id))
        odometry = self._odometry[topic] = Odometry(topic, *frames)
        pose, new = message.pose.pose, self._new
        moves = math.hypot(*xyz_of(message.twist.twist.linear)) > _STANDSTILL_MPS
        was_at_origin, self._at_origin = self._at_origin, not any(xyz_of(pose.position))
        self._twist_only = was_at_origin and self._at_origin and moves

        translation = vector(new, xyz_of(pose.position))
        stamped = new(
            "geometry_msgs/TransformStamped",
            header=message.header,
            child_frame_id=odometry.buffer_frame,
            transform=new(
                "geometry_msgs/Transform", translation=translation, rotation=pose.orientation
            ),
        )
        self._add(stamped, static=False)

    def source(self, camera_frame: str, odometry_topic: str) -> EgoSource:
        odometry = self._odometry.get(odometry_topic)
        if camera_frame in self.given_mounts:  # Then the base is what tf or odometry must know.
            usual = "base_link" if "base_link" in self._links or not odometry else odometry.child
            camera_frame = frame_name(self._settings.base_frame) or usual
        source = choose_source(self._settings, self._links, odometry, camera_frame)
        if source.odometry and self._twist_only:
            raise FrameError(
                f"No ego poses: {source.name} has a velocity, but its position stays zero. "
                "Provide odometry with poses, or an odom frame on /tf."
            )
        self._ego_links = moving_frames(source.posed_frame, source.odom, self._links)
        return source

    def odom_from_base(self, source: EgoSource, stamp_ns: int) -> Pose:
        posed_from_base = np.eye(4)
        if source.odometry:
            child = source.odometry.child or source.base
            try:
                posed_from_base = self._buffer.lookup(child, source.base, stamp_ns)
            except LookupError as error:
                raise FrameError(
                    f"No ego poses: tf does not join {source.base} to {child}, the child frame of "
                    f"{source.name}. Provide that transform on /tf_static."
                ) from error
        try:
            self._refuse_gap(stamp_ns)
            return self._buffer.lookup(source.odom, source.posed_frame, stamp_ns) @ posed_from_base
        except LookupError as error:
            raise FrameError(
                f"No pose of {source.base} in {source.odom} at the images' stamps ({error}): "
                f"{source.name} must cover them, on the cameras' clock."
            ) from error

    def base_from_camera(self, base: str, camera_frame: str, stamp_ns: int) -> Pose:
        """The mount, with optical axes whichever the camera's frame has."""
        mount = self.given_mounts.get(camera_frame)
        if mount is None and camera_frame == base:
            raise no_mount(camera_frame, "a frame of the vehicle's own")
        try:
            mount = self._buffer.lookup(base, camera_frame, stamp_ns) if mount is None else mount
        except LookupError as error:
            raise no_mount(camera_frame, base) from error
        # No camera here looks at the sky, so a z axis that points up is a body frame's.
        return mount @ BODY_FROM_OPTICAL if mount[2, 2] > np.sqrt(0.5) else mount

    def _add(self, transform: Message, static: bool) -> None:
        rotation = transform.transform.rotation
        norm = math.hypot(*xyz_of(rotation), rotation.w)
        if not norm or not math.isfinite(norm + sum(xyz_of(transform.transform.translation))):
            return  # As tf2 would, but so that it counts towards a gap.
        parent, child = map(frame_name, (transform.header.frame_id, transform.child_frame_id))
        self._links[child] = Link(parent, static)
        if not static:
            self._note_stamp(child, stamp_ns_of(transform))
        self._buffer.add(transform, static)

    def _note_stamp(self, child: str, stamp_ns: int) -> None:
        timeline = self._timelines.setdefault(child, _Timeline(stamp_ns))
        ahead_s = (stamp_ns - timeline.newest_ns) / NS_PER_S
        if ahead_s > MAX_POSE_GAP_S:
            timeline.gaps_ns.append((timeline.newest_ns, stamp_ns))
        elif ahead_s < -TF_CACHE_S and child in self._ego_links:
            self.clear()  # Or the buffer would refuse all poses until they pass its newest.
        timeline.newest_ns = max(timeline.newest_ns, stamp_ns)
        # One stray stamp from the future opens a gap, which the true poses then fill.
        for gap in [gap for gap in timeline.gaps_ns if gap[0] < stamp_ns < gap[1]]:
            timeline.gaps_ns.remove(gap)
            sides = (gap[0], stamp_ns), (stamp_ns, gap[1])
            timeline.gaps_ns += [(a, b) for a, b in sides if b - a > MAX_POSE_GAP_S * NS_PER_S]

    def _refuse_gap(self, stamp_ns: int) -> None:
        for timeline in filter(None, map(self._timelines.get, self._ego_links)):
            for start_ns, end_ns in timeline.gaps_ns:
                if start_ns < stamp_ns < end_ns:
                    raise LookupError(f"there is none for {(end_ns - start_ns) / NS_PER_S:.1f} s")


def _pose(numbers: list[float]) -> Pose:
    turn = numbers[3:]
    rotation = Rotation.from_quat(turn) if len(turn) == 4 else Rotation.from_euler("xyz", turn)
    return make_pose(rotation, numbers[:3])
