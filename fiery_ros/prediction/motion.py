"""The ego's motion between two moments, and whether a vehicle can have made it."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Frame
from fiery_ros.geometry import NS_PER_S, Pose, invert, motion_from_pose
from fiery_ros.model.config import MOTION_CHANNELS

# A pose that changes by more than this has jumped: the vehicle cannot have driven there.
MAX_SPEED_MPS, POSITION_NOISE_M = 70.0, 1.0
MAX_ACCELERATION_MPS2 = 15.0
MAX_TURN_RATE_RADPS, ANGLE_NOISE_RAD = 3.0, 0.1


class Posed(Protocol):
    @property
    def stamp_ns(self) -> int: ...

    @property
    def odom_from_base(self) -> Pose: ...


def _next_from_this(this: Posed, following: Posed) -> NDArray[np.float64]:
    return motion_from_pose(invert(following.odom_from_base) @ this.odom_from_base)


def motions(window: Iterable[Posed]) -> NDArray[np.float64]:
    """From each of T moments to the next, as the network takes it: `[T - 1, 6]`."""
    return np.reshape([_next_from_this(*two) for two in pairwise(window)], (-1, MOTION_CHANNELS))


def jumps(run: Sequence[Posed], later: Posed) -> bool:
    """Whether no vehicle can have driven from the end of `run`, which has no jump, to `later`."""
    return _is_too_fast(run[-1], later) or (len(run) > 1 and _lurches(run[-2], run[-1], later))


def jumps_within(frame: Frame) -> bool:
    return _is_too_fast(min(frame.exposures, key=lambda exposure: exposure.stamp_ns), frame)


def _is_too_fast(earlier: Posed, later: Posed) -> bool:
    elapsed_s = (later.stamp_ns - earlier.stamp_ns) / NS_PER_S
    motion = _next_from_this(earlier, later)
    return bool(
        np.linalg.norm(motion[:3]) > MAX_SPEED_MPS * elapsed_s + POSITION_NOISE_M
        or np.linalg.norm(motion[3:]) > MAX_TURN_RATE_RADPS * elapsed_s + ANGLE_NOISE_RAD
    )


def _lurches(*three: Posed) -> bool:
    """A jump that a fast vehicle could have driven, but not one at the speed before."""
    before_s, now_s = np.diff([one.stamp_ns for one in three]) / NS_PER_S
    before_m, now_m = np.diff([one.odom_from_base[:3, 3] for one in three], axis=0)
    slack_m = (before_s + now_s) * (POSITION_NOISE_M / before_s + MAX_ACCELERATION_MPS2 * now_s / 2)
    return bool(np.linalg.norm(now_m - before_m * now_s / before_s) > slack_m)
