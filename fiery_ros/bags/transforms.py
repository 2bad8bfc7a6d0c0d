"""A tf tree for replay, where tf2 is not installed."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
from scipy.spatial.transform import Rotation

from fiery_ros.geometry import NS_PER_S, Pose, invert, make_pose
from fiery_ros.inputs.ego_source import Link, chain_to_root
from fiery_ros.inputs.poses import TF_CACHE_S
from fiery_ros.message_fields import Message, frame_name, pose_of, rotation_of, stamp_ns_of, xyz_of

_stamp = itemgetter(0)


@dataclass
class _SampledLink(Link):
    samples: list[tuple[int, Message]] = field(default_factory=list)


class TransformTree:
    """A `TransformBuffer` that answers as tf2's does."""

    def __init__(self) -> None:
        self._links: dict[str, _SampledLink] = {}

    def add(self, transform: Message, static: bool) -> None:
        parent, child = map(frame_name, (transform.header.frame_id, transform.child_frame_id))
        link = self._links.get(child)
        if link is None or static or link.static or link.parent != parent:
            link = self._links[child] = _SampledLink(parent, static)
        insort(link.samples, (stamp_ns_of(transform), transform.transform), key=_stamp)
        oldest_ns = _stamp(link.samples[-1]) - TF_CACHE_S * NS_PER_S
        del link.samples[: bisect_left(link.samples, oldest_ns, key=_stamp)]

    def clear(self) -> None:
        self._links = {child: link for child, link in self._links.items() if link.static}

    def lookup(self, target: str, source: str, stamp_ns: int) -> Pose:
        above_target, above_source = (chain_to_root(f, self._links) for f in (target, source))
        common = next((frame for frame in above_source if frame in above_target), None)
        if common is None:
            raise LookupError(f"nothing joins {source} to {target}")

        def common_from(chain: list[str]) -> Pose:
            pose = np.eye(4)
            for child in chain[: chain.index(common)]:
                pose = self._parent_from(child, stamp_ns) @ pose
            return pose

        return invert(common_from(above_target)) @ common_from(above_source)

    def _parent_from(self, child: str, stamp_ns: int) -> Pose:
        link = self._links[child]
        if link.static:
            return pose_of(link.samples[0][1])
        first_ns, last_ns = _stamp(link.samples[0]), _stamp(link.samples[-1])
        if not first_ns <= stamp_ns <= last_ns:
            raise LookupError(
                f"wanted at {stamp_ns / NS_PER_S:.3f} s, known from {first_ns / NS_PER_S:.3f} "
                f"to {last_ns / NS_PER_S:.3f} s"
            )
        index = bisect_left(link.samples, stamp_ns, key=_stamp)
        after_ns, after = link.samples[index]
        if after_ns == stamp_ns:
            return pose_of(after)
        before_ns, before = link.samples[index - 1]
        share = (stamp_ns - before_ns) / (after_ns - before_ns)
        start = rotation_of(before.rotation)
        turn = (start.inv() * rotation_of(after.rotation)).as_rotvec()
        start_m, end_m = np.array([xyz_of(before.translation), xyz_of(after.translation)])
        return make_pose(
            start * Rotation.from_rotvec(share * turn), start_m + share * (end_m - start_m)
        )
