"""Ego poses and camera mounts, from tf and odometry messages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from fiery_ros.errors import FrameError
from fiery_ros.geometry import Pose
from fiery_ros.messages.fields import Factory, Message, frame_name, vector, xyz_of
from fiery_ros.settings import Settings

TF_CACHE_S = 10

# Odometry enters the buffer under a child frame of its own. Under the ego's name it would mix with
# tf's estimate of the same pose, or give the ego two parents.
_ODOMETRY_FRAME = "odometry_of_the_ego"
_BODY_FROM_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])


class TransformBuffer(Protocol):
    def add(self, transform: Message, static: bool) -> None: ...

    def lookup(self, target: str, source: str, stamp_ns: int) -> Pose:
        """`target_from_source`, interpolated and never extrapolated, or else `LookupError`."""

    def clear(self) -> None:
        """Forget all but static transforms."""


@dataclass
class Link:
    """From a tf frame to its parent."""

    parent: str
    static: bool


class EgoFrames(NamedTuple):
    odom: str
    base: str


class Poses:
    def __init__(self, settings: Settings, buffer: TransformBuffer, new: Factory) -> None:
        self._settings, self._buffer, self._new = settings, buffer, new
        self._links: dict[str, Link] = {}
        self._odometry: EgoFrames | None = None

    @property
    def source(self) -> str:
        return "odometry" if self._odometry else "tf"

    def clear(self) -> None:
        self._buffer.clear()

    def add_transforms(self, message: Message, static: bool) -> None:
        for transform in message.transforms:
            parent, child = map(frame_name, (transform.header.frame_id, transform.child_frame_id))
            self._links[child] = Link(parent, static)
            self._buffer.add(transform, static)

    def add_odometry(self, message: Message) -> None:
        self._odometry = EgoFrames(
            *map(frame_name, (message.header.frame_id, message.child_frame_id))
        )
        pose, new = message.pose.pose, self._new
        translation = vector(new, xyz_of(pose.position))
        stamped = new(
            "geometry_msgs/TransformStamped",
            header=message.header,
            child_frame_id=_ODOMETRY_FRAME,
            transform=new(
                "geometry_msgs/Transform", translation=translation, rotation=pose.orientation
            ),
        )
        self._buffer.add(stamped, static=False)

    def ego_frames(self, camera_frame: str) -> EgoFrames:
        """The frames that the settings name, or else the ones that the tree implies."""
        odom, base = map(frame_name, (self._settings.odom_frame, self._settings.base_frame))
        chain = chain_to_root(camera_frame, self._links)
        if not base and chain_to_root("base_link", self._links)[-1] == chain[-1]:
            base = "base_link"
        if self._odometry:
            return EgoFrames(odom or self._odometry.odom, base or self._odometry.base or chain[-1])

        above = chain_to_root(base or camera_frame, self._links)
        fixed = odom or ("odom" if "odom" in above else above[-1])
        below = above[: above.index(fixed)] if fixed in above else above[:-1]
        moving = [frame for frame in below if not self._links[frame].static]
        # A tree without a moving link would pass for an ego that stands still.
        if not moving and not (odom and base):
            if len(chain) == 1:
                raise _no_mount(camera_frame, base or "the ego")
            raise FrameError(
                f"No ego poses: nothing moves {above[-1]} in tf, and no odometry has come. Provide "
                "nav_msgs/Odometry or an odom frame on /tf; among several, set odometry_topic."
            )
        return EgoFrames(fixed, base or moving[-1])

    def odom_from_base(self, frames: EgoFrames, stamp_ns: int) -> Pose:
        lookup = self._buffer.lookup
        try:
            if self._odometry is None:
                return lookup(frames.odom, frames.base, stamp_ns)
            child_from_base = lookup(self._odometry.base or frames.base, frames.base, stamp_ns)
            return lookup(frames.odom, _ODOMETRY_FRAME, stamp_ns) @ child_from_base
        except LookupError as error:
            raise FrameError(
                f"No pose of {frames.base} in {frames.odom} at the images' stamps ({error}): "
                f"{self.source} must cover them, on the cameras' clock."
            ) from error

    def base_from_camera(self, frames: EgoFrames, camera_frame: str, stamp_ns: int) -> Pose:
        """The mount, with optical axes whichever the camera's frame has."""
        if camera_frame == frames.base:
            raise _no_mount(camera_frame, "a frame of the vehicle's own")
        try:
            mount = self._buffer.lookup(frames.base, camera_frame, stamp_ns)
        except LookupError as error:
            raise _no_mount(camera_frame, frames.base) from error
        # No camera here looks at the sky, so a z axis that points up is a body frame's.
        return mount @ _BODY_FROM_OPTICAL if mount[2, 2] > np.sqrt(0.5) else mount


def chain_to_root(frame: str, links: Mapping[str, Link]) -> list[str]:
    chain = [frame]
    while (link := links.get(chain[-1])) and link.parent not in chain:
        chain.append(link.parent)
    return chain


def _no_mount(camera_frame: str, base: str) -> FrameError:
    return FrameError(
        f"No mount: tf does not lead from {base} to the camera frame {camera_frame!r}. "
        "Provide that transform on /tf_static."
    )
