"""Two cases in which a lens is not where its frame is, and only the whole rig shows that."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import Pose
from fiery_ros.inputs.selection.rules import Candidate

_BASELINE_TOLERANCE = 0.2
_RING_GAP_RAD = math.radians(125)  # Between neighbouring headings, of three cameras or more
_OFF_MIDDLE_M = 0.1


def stereo_offset(
    one: Candidate, rig: Sequence[Candidate], places_m: Sequence[NDArray[np.float64]]
) -> Pose:
    """`frame_from_lens`. By CameraInfo's rule, both cameras of a pair have the first one's frame.

    Many drivers give the second its own all the same. Then tf has the first among `places_m`.
    """
    offset = np.eye(4)
    if one.mount is None or not one.baseline_m.any():
        return offset
    first_m = _first_camera_m(one.mount, one)
    others = [o for o in rig if o.frame != one.frame]
    known_m = [*places_m, *(_first_camera_m(o.mount, o) for o in others if o.mount is not None)]
    tolerance_m = _BASELINE_TOLERANCE * np.linalg.norm(one.baseline_m)
    if any(math.dist(first_m, place_m) < tolerance_m for place_m in known_m):
        return offset
    first = next((o for o in rig if o.frame == one.frame and not o.baseline_m.any()), None)
    offset[:3, 3] = one.baseline_m
    if not one.topics.rectified:  # The baseline is along the rectified images' axes.
        offset[:3, :3] = one.rectified_from_raw
        offset[:3] = (first.rectified_from_raw.T if first else np.eye(3)) @ offset[:3]
    return offset


def _first_camera_m(mount: Pose, camera: Candidate) -> NDArray[np.float64]:
    """Where the pair's first camera is, if `mount` is this one's own."""
    return np.asarray(mount[:3, 3] - mount[:3, :3] @ camera.baseline_m)


def rolled_with_x_forward(mounts: Mapping[str, Pose]) -> set[str]:
    """The cameras that lie on their side or back, and whose frames have x forward.

    Alone, such a frame is like an optical one that looks to the side, or down. It is told by its
    x pointing out of the rig, in all cameras or so that they make a ring.
    """
    if len(mounts) < 3:
        return set()
    middle_m = np.mean([mount[:2, 3] for mount in mounts.values()], axis=0)

    def has_x_outward(mount: Pose) -> bool:
        along_x_m, _, along_z_m = (mount[:2, 3] - middle_m) @ mount[:2, :3]
        is_x_level = abs(mount[2, 0]) < math.sqrt(0.5)
        return bool(is_x_level and along_x_m > max(abs(along_z_m), _OFF_MIDDLE_M))

    def widest_gap_rad(x_forward: set[str]) -> float:
        axes = [mount[:2, 0 if name in x_forward else 2] for name, mount in mounts.items()]
        headings_rad = sorted(math.atan2(y, x) for x, y in axes)
        return float(np.diff(headings_rad, append=headings_rad[0] + math.tau).max())

    turned = {name for name, mount in mounts.items() if has_x_outward(mount)}
    closes_ring = widest_gap_rad(turned) < min(_RING_GAP_RAD, widest_gap_rad(set()) - 0.1)
    return turned if closes_ring or len(turned) == len(mounts) else set()
