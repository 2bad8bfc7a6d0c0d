"""Scores the ego's candidate paths against a prediction: the shoot of Lift-Splat-Shoot."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from fiery_ros import limits
from fiery_ros.errors import FieryError
from fiery_ros.geometry import wrapped, yaw_of
from fiery_ros.model.config import VEHICLE_ABOVE
from fiery_ros.planning.footprint import Discs, worst_cells
from fiery_ros.planning.moments import CONFLICT_LEVEL, MOMENT_S, UNKNOWN_LEVEL, moments_of
from fiery_ros.prediction.result import Prediction

TEMPERATURE = 0.1
# With these, any clear path costs less than any unknown one, and that less than any conflict.
UNKNOWN_RISK, CONFLICT_RISK = 1.0, 2.0
_INSTANT_S = 1e-6

_LEVELS = np.arange(256)
_RISK_OF_LEVEL = np.select(
    [_LEVELS >= CONFLICT_LEVEL, _LEVELS == UNKNOWN_LEVEL],
    [CONFLICT_RISK + (_LEVELS - CONFLICT_LEVEL) / 100, UNKNOWN_RISK],
    _LEVELS / 100,
)


@dataclass(frozen=True, eq=False)
class PathScores:
    """One value for each candidate. Times are on the candidates' own scale, and inf for never."""

    cost: NDArray[np.float64]  # The worst moment's risk, plus the mean risk
    probability: NDArray[np.float64]  # softmax(-cost / temperature)
    conflict_s: NDArray[np.float64]  # When it first touches a vehicle of any future
    conflict_id: NDArray[np.uint16]  # That cell's vehicle; 0 if it is none of the present ones
    unknown_s: NDArray[np.float64]  # When it first is not known to be clear or in conflict

    @property
    def is_clear(self) -> NDArray[np.bool_]:
        return np.asarray(np.isinf(self.conflict_s) & np.isinf(self.unknown_s))


def score_paths(
    prediction: Prediction,
    times_s: ArrayLike,
    poses: ArrayLike,
    footprint_m: ArrayLike,
    *,
    threshold: float = VEHICLE_ABOVE,
    temperature: float = TEMPERATURE,
) -> PathScores:
    """`poses` is `[N, T, 3]`: the base frame's x, y and yaw in the odometry frame.

    `times_s` is `[T]` or `[N, T]`, from the prediction's stamp. `footprint_m` is `[corners, 2]`.
    """
    times, poses, corners_m = _checked(times_s, poses, footprint_m)
    if not (0 < threshold <= VEHICLE_ABOVE and 0 < temperature < np.inf):
        raise FieryError(
            f"threshold is {threshold:g} and temperature {temperature:g}: both must be above 0, "
            f"and threshold at most {VEHICLE_ABOVE:g}."
        )
    moments, discs = moments_of(prediction, threshold), Discs.covering(corners_m)
    moments_s, first_s, last_s = moments.times_s[:, None], times[:, 0], times[:, -1]
    position_m, yaw_rad = _poses_at(moments.times_s, times, poses)
    corner = prediction.odom_from_corner
    position_m = (position_m - complex(*corner[:2, 3])) * np.exp(-1j * yaw_of(corner))
    turn = np.exp(1j * (yaw_rad - yaw_of(corner)))
    centres_m = position_m[:, None] + turn[:, None] * discs.centres_m[:, None]
    cells = worst_cells(moments.cells, centres_m, discs.radius_m, prediction.grid.resolution_m)

    # A path's ends count at the moments on both sides of them.
    spacing_s = moments.times_s[1] if len(moments_s) > 1 else MOMENT_S
    when_s = moments_s.clip(first_s, last_s)
    is_driven = np.abs(when_s - moments_s) < spacing_s - _INSTANT_S
    levels = (cells >> 8) * is_driven
    conflicts = levels >= CONFLICT_LEVEL
    numbers = (cells[conflicts.argmax(0), np.arange(len(times))] & 255) * conflicts.any(0)

    # The part before the stamp has been driven, but a path that is all past shows nothing.
    horizon_s = moments.times_s[-1]
    is_beyond = (last_s > horizon_s + _INSTANT_S) | (last_s < -_INSTANT_S)
    beyond_s = np.where(is_beyond, np.where(last_s < 0, first_s, first_s.clip(horizon_s)), np.inf)
    beyond = is_beyond * ((last_s - beyond_s) / spacing_s).clip(1)  # In moments
    risks = _RISK_OF_LEVEL.take(levels)
    mean = (risks.sum(0) + UNKNOWN_RISK * beyond) / (is_driven.sum(0) + beyond)
    cost = np.maximum(risks.max(0), UNKNOWN_RISK * is_beyond) + mean
    return PathScores(
        cost,
        softmax(-cost / temperature),
        when_s.min(0, initial=np.inf, where=conflicts),
        moments.id_of_number[numbers],
        np.minimum(when_s.min(0, initial=np.inf, where=levels == UNKNOWN_LEVEL), beyond_s),
    )


def _poses_at(
    moments_s: NDArray[np.float64], times_s: NDArray[np.float64], poses: NDArray[np.float64]
) -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
    """x + iy and yaw, `[moments, N]`. Outside its times, a path has the pose of its nearer end."""
    count, length = times_s.shape
    wanted_s = torch.from_numpy(np.tile(moments_s, (count, 1)))
    following = torch.searchsorted(torch.from_numpy(times_s), wanted_s).numpy().T
    before, after = (
        (following - back).clip(0, length - 1) + np.arange(count) * length for back in (1, 0)
    )
    start_s, end_s = times_s.take(before), times_s.take(after)
    share = ((moments_s[:, None] - start_s) / (end_s - start_s).clip(_INSTANT_S)).clip(0, 1)
    x, y, yaw = (poses.take(3 * before + axis) for axis in range(3))
    dx, dy, turn = (poses.take(3 * after + axis) - at for axis, at in enumerate((x, y, yaw)))
    return x + share * dx + 1j * (y + share * dy), yaw + share * wrapped(turn)


def _checked(*given: ArrayLike) -> tuple[NDArray[np.float64], ...]:
    arrays = []
    for name, values in zip(("times_s", "poses", "the footprint"), given, strict=True):
        try:
            arrays.append(np.ascontiguousarray(values, np.float64))
        except (TypeError, ValueError) as error:
            raise FieryError(
                f"There are rows of several lengths, or no numbers, in {name}: "
                "fill a short path up by repeating its last time and pose."
            ) from error
        if not np.isfinite(arrays[-1]).all():
            raise FieryError(f"There is a value that is not finite in {name}.")
    times_s, poses, corners_m = arrays
    if (
        poses.shape[2:] != (3,)
        or not poses.size
        or times_s.shape not in (poses.shape[:2], poses.shape[1:2])
    ):
        raise FieryError(
            f"poses is {[*poses.shape]} and times_s {[*times_s.shape]}: "
            "give [paths, times, 3], and [times] or [paths, times]."
        )
    if len(poses) > limits.PATHS:
        raise FieryError(f"There are {len(poses)} paths, past the limit of {limits.PATHS}.")
    if (np.diff(times_s) < 0).any():
        raise FieryError("A path's times go back: give its poses in the order of driving.")
    if corners_m.shape[1:] != (2,) or len(corners_m) < 3:
        raise FieryError(
            f"The footprint is {[*corners_m.shape]}: give x and y of 3 corners or more."
        )
    width_m, length_m = np.sort(np.ptp(corners_m, axis=0))
    if not (0 < width_m <= limits.FOOTPRINT_M[1] and length_m <= limits.FOOTPRINT_M[0]):
        raise FieryError(
            f"The footprint is {length_m:g} by {width_m:g} m: give one with an area, within the "
            f"limit of {limits.FOOTPRINT_M[0]} by {limits.FOOTPRINT_M[1]} m."
        )
    return np.broadcast_to(times_s, poses.shape[:2]).copy(), poses, corners_m
