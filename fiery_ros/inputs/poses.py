"""Ego poses and camera mounts, from tf and odometry messages."""

import math
from bisect import bisect_left, insort
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from fiery_ros.errors import FrameError
from fiery_ros.geometry import BODY_FROM_OPTICAL, NS_PER_S, Pose, make_pose
from fiery_ros.inputs.clock_jumps import BEHIND_NS
from fiery_ros.inputs.ego_source import (
    EgoSource,
    Link,
    Odometry,
    chain_to_root,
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

_TRANSFORMS_KEPT = 256  # Of each link, to fill the buffer anew
_STANDSTILL_MPS = 0.5


class TransformBuffer(Protocol):
    def add(self, transform: Message, static: bool) -> None: ...

    def lookup(self, target: str, source: str, stamp_ns: int) -> Pose:
        """`target_from_source`, interpolated and never extrapolated, or else `LookupError`."""

    def clear(self) -> None:
        """Forget all but static transforms."""


@dataclass
class _Timeline:
    """What has come of one moving link."""

    stamps_ns: list[int] = field(default_factory=list)  # In the buffer, which bridges any gap
    recent: deque[Message] = field(default_factory=lambda: deque(maxlen=_TRANSFORMS_KEPT))
    # Far behind the buffer's newest. Poses may show a jump back before the images do, or after.
    held: deque[Message] = field(default_factory=lambda: deque(maxlen=_TRANSFORMS_KEPT))

    def holds_nearer(self, stamp_ns: int) -> bool:
        return bool(self.held) and 2 * stamp_ns < stamp_ns_of(self.held[-1]) + self.stamps_ns[-1]

    def suited_to(self, stamp_ns: int) -> list[Message]:
        if not self.holds_nearer(stamp_ns):
            return [*self.recent]
        first_ns = stamp_ns_of(self.held[0])
        return [*(t for t in self.recent if stamp_ns_of(t) < first_ns), *self.held]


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

    def restart(self) -> None:
        """The cameras' time has gone back, so only the poses that went back too still count."""
        self._refill([t for timeline in self._timelines.values() for t in timeline.held])

    def advance_to(self, stamp_ns: int) -> None:
        """Call before a frame's lookups. Where held poses suit it better, they take over."""
        timelines = self._timelines.values()
        if any(line.holds_nearer(stamp_ns) for line in timelines):
            self._refill([t for line in timelines for t in line.suited_to(stamp_ns)])

    def add_transforms(self, message: Message, static: bool) -> None:
        for transform in message.transforms:
            self._add(transform, static)

    def add_odometry(self, topic: str, message: Message) -> None:
        """Takes Odometry, PoseWithCovarianceStamped or PoseStamped."""
        is_bare = not hasattr(message, "twist")
        child = "" if is_bare else frame_name(message.child_frame_id)
        odometry = Odometry(topic, frame_name(message.header.frame_id), child, is_bare)
        self._odometry[topic] = odometry
        pose, new = getattr(message.pose, "pose", message.pose), self._new
        moves = not is_bare and math.hypot(*xyz_of(message.twist.twist.linear)) > _STANDSTILL_MPS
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

    def one_on_ego(self, camera_frames: list[str]) -> str:
        """One that moves in tf, if any does: another may stand beside the road."""
        moving = (frame for frame in camera_frames if moving_frames(frame, "", self._links))
        return next(moving, camera_frames[0])

    def source(self, camera_frame: str, odometry_topic: str) -> EgoSource:
        odometry = self._odometry.get(odometry_topic)
        if camera_frame in self.given_mounts:  # Then the base is what tf or odometry must know.
            usual = odometry.child if odometry and "base_link" not in self._links else ""
            camera_frame = frame_name(self._settings.base_frame) or usual or "base_link"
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

    def places_m(self, base: str, stamp_ns: int) -> list[NDArray[np.float64]]:
        """Where each known frame lies on the base frame."""
        mounts = [*self.given_mounts.values()]
        for frame in {*self._links, *(link.parent for link in self._links.values())}:
            with suppress(LookupError):
                mounts.append(self._buffer.lookup(base, frame, stamp_ns))
        return [mount[:3, 3] for mount in mounts]

    def stands_in_world(self, source: EgoSource, frame: str) -> bool:
        """Whether tf moves the ego, and not this frame."""
        is_joined = source.odom in chain_to_root(frame, self._links)
        is_still = is_joined and not moving_frames(frame, source.odom, self._links)
        return is_still and not source.odometry and bool(self._ego_links)

    def _add(self, transform: Message, static: bool) -> None:
        rotation = transform.transform.rotation
        norm = math.hypot(*xyz_of(rotation), rotation.w)
        if not norm or not math.isfinite(norm + sum(xyz_of(transform.transform.translation))):
            return  # As tf2 would, but so that it counts towards a gap.
        parent, child = map(frame_name, (transform.header.frame_id, transform.child_frame_id))
        self._links[child] = Link(parent, static)
        if static:
            self._buffer.add(transform, static)
        else:
            self._add_moving(self._timelines.setdefault(child, _Timeline()), transform)

    def _add_moving(self, line: _Timeline, transform: Message) -> None:
        stamp_ns = stamp_ns_of(transform)
        if line.stamps_ns and stamp_ns <= line.stamps_ns[-1] - (0 if line.held else BEHIND_NS):
            line.held.append(transform)
            return
        line.held.clear()
        line.recent.append(transform)
        insort(line.stamps_ns, stamp_ns)
        del line.stamps_ns[: bisect_left(line.stamps_ns, stamp_ns - TF_CACHE_S * NS_PER_S)]
        self._buffer.add(transform, static=False)

    def _refill(self, transforms: list[Message]) -> None:
        self._buffer.clear()
        self._timelines.clear()
        for transform in sorted(transforms, key=stamp_ns_of):
            self._add(transform, static=False)

    def _refuse_gap(self, stamp_ns: int) -> None:
        for timeline in filter(None, map(self._timelines.get, self._ego_links)):
            after = bisect_left(stamps_ns := timeline.stamps_ns, stamp_ns)
            if 0 < after < len(stamps_ns) and stamps_ns[after] != stamp_ns:
                gap_s = (stamps_ns[after] - stamps_ns[after - 1]) / NS_PER_S
                if gap_s > MAX_POSE_GAP_S:
                    raise LookupError(f"there is none for {gap_s:.1f} s")


def _pose(numbers: list[float]) -> Pose:
    turn = numbers[3:]
    rotation = Rotation.from_quat(turn) if len(turn) == 4 else Rotation.from_euler("xyz", turn)
    return make_pose(rotation, numbers[:3])
