"""Chooses the ego's frame, the fixed frame, and whether tf or odometry links the two."""

from collections.abc import Mapping
from dataclasses import dataclass

from fiery_ros.errors import FrameError
from fiery_ros.message_fields import frame_name
from fiery_ros.settings import Settings


@dataclass
class Link:
    """From a tf frame to its parent."""

    parent: str
    static: bool


@dataclass(frozen=True)
class Odometry:
    topic: str
    parent: str
    child: str
    is_bare: bool = False  # A topic of poses alone, which need not be the ego's

    @property
    def buffer_frame(self) -> str:
        """Under the ego's name, odometry would mix with tf's estimate, or give it two parents."""
        return f"pose on {self.topic}"


@dataclass(frozen=True)
class EgoSource:
    odom: str
    base: str
    odometry: Odometry | None = None  # None for tf

    @property
    def name(self) -> str:
        return self.odometry.topic if self.odometry else "tf"

    @property
    def posed_frame(self) -> str:
        """The frame whose pose in `odom` the buffer holds."""
        return self.odometry.buffer_frame if self.odometry else self.base


def chain_to_root(frame: str, links: Mapping[str, Link]) -> list[str]:
    chain = [frame]
    while (link := links.get(chain[-1])) and link.parent not in chain:
        chain.append(link.parent)
    return chain


def moving_frames(frame: str, fixed: str, links: Mapping[str, Link]) -> list[str]:
    """The frames from `frame` upwards, below `fixed` or else the root, that tf keeps updating."""
    chain = chain_to_root(frame, links)
    below = chain[: chain.index(fixed) if fixed in chain else -1]
    return [child for child in below if not links[child].static]


def choose_source(
    settings: Settings, links: Mapping[str, Link], odometry: Odometry | None, camera_frame: str
) -> EgoSource:
    odom, base = frame_name(settings.odom_frame), frame_name(settings.base_frame)
    known = {*links, *(link.parent for link in links.values())}
    known |= {odometry.parent, odometry.child or base} if odometry else set()
    for setting, frame in [("odom_frame", odom), ("base_frame", base)]:
        if frame and frame not in known:
            raise FrameError(f"{setting} is {frame!r}, which no tf or odometry has: correct it.")
    if settings.odometry_topic and not odometry:
        raise FrameError(f"No ego poses on {settings.odometry_topic}: check odometry_topic.")

    root = chain_to_root(camera_frame, links)[-1]
    if not base and chain_to_root("base_link", links)[-1] == root:
        base = "base_link"
    # Several robots on one tf tree have frames such as robot1/base_link.
    prefixes = [frame.rpartition("/")[0] for frame in chain_to_root(camera_frame, links)]
    base = base or next((f for p in prefixes if (f := f"{p}/base_link") in known), "")
    if odom and odom == base:
        raise FrameError(f"odom_frame is the ego's own frame, {base}: name a fixed one.")

    above = chain_to_root(base or camera_frame, links)
    names = [odom] if odom else [f for f in above if f.rpartition("/")[2] == "odom"]
    names += [odometry.parent] if odometry and not odom else []
    named = next((frame for frame in names if frame in above), None)
    fixed = named or odom or above[-1]
    moving = moving_frames(above[0], fixed, links)
    if odometry and odometry.is_bare and not settings.odometry_topic:
        # They are the last resort, and those in a frame on the ego are of something that it sees.
        is_on_ego = (base or root) in chain_to_root(odometry.parent, links)
        odometry = None if moving or is_on_ego else odometry
    # tf holds the system's best estimate, where an odometry topic may be one raw sensor's.
    if odometry and (settings.odometry_topic or not (named and moving)):
        return EgoSource(odom or odometry.parent, base or odometry.child or root, odometry)
    # A tree without a moving link would pass for an ego that stands still, unless that is meant.
    if moving or (odom and settings.base_frame):
        return EgoSource(fixed, base or moving[-1])
    if root == camera_frame != base:
        raise no_mount(camera_frame, base or "the ego")
    raise FrameError(
        f"No ego poses: nothing moves {above[0]} in tf, and no odometry has come. Provide "
        "Odometry, PoseStamped or an odom frame on /tf; among several, set odometry_topic; "
        "for another name, set base_frame."
    )


def no_mount(camera_frame: str, base: str) -> FrameError:
    return FrameError(
        f"No mount: tf does not lead from {base} to the camera frame {camera_frame!r}. "
        "Provide that transform on /tf_static, or in the setting mounts."
    )
