"""Carries vehicles' ids from one prediction to the next, in the odometry frame."""

from itertools import count, islice

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from fiery_ros.geometry import NS_PER_S, wrapped
from fiery_ros.postprocess.footprints import Footprints
from fiery_ros.postprocess.speed_scale import SpeedScale
from fiery_ros.postprocess.vehicle import LAST_TRACK_ID

UNSEEN_S = 2.0  # How long a track waits for its vehicle
LONGEST_GAP_S = 5.0  # Between two predictions
# A vehicle is looked for within this of where its velocity leads.
GATE_M, GATE_MPS, GATE_SHARE_OF_SPEED, UNKNOWN_SPEED_MPS = 2.5, 1.0, 0.25, 15.0
OPPOSED_MPS = 2.0
STANDING_MPS = 0.5
SMOOTHING_S, JITTER_M = 1.0, 1.0
# Without flow, a velocity takes this much of a track.
SETTLING_S = 0.4

_TRACK = np.dtype(
    [
        ("id", np.uint16),
        ("born_ns", np.int64),
        ("seen_ns", np.int64),
        ("position_m", float, 3),
        ("velocity_mps", float, 3),
        ("yaw_rad", float),
        ("size_m", float, 2),
    ]
)


class Tracker:
    def __init__(self) -> None:
        self._tracks = np.zeros(0, _TRACK)
        self._speeds = SpeedScale()
        self._numbers, self._run, self._stamp_ns = count(), 0, 0

    def follow(
        self, seen: Footprints, stamp_ns: int, run: int
    ) -> tuple[NDArray[np.uint16], Footprints]:
        """The vehicles' ids, and their footprints as their tracks have them.

        Poses and stamps compare only within one `run` of the history.
        """
        if run != self._run or not 0 <= stamp_ns - self._stamp_ns <= LONGEST_GAP_S * NS_PER_S:
            self._tracks, self._speeds = self._tracks[:0], SpeedScale()
        now = np.zeros(len(seen.yaw_rad), _TRACK)
        now["born_ns"] = now["seen_ns"] = stamp_ns
        for name, values in seen._asdict().items():
            now[name] = values

        known, found = self._match(now, stamp_ns)
        before, again = self._tracks[known], now[found]
        self._speeds.learn(  # Without flow the velocities are NaN here, and teach it nothing.
            _plane(before["velocity_mps"] + again["velocity_mps"]) / 2,
            (stamp_ns - before["seen_ns"]) / NS_PER_S,
            _plane(again["position_m"] - before["position_m"]),
        )
        now[found] = _continued(before, again)
        is_new = now["id"] == 0
        now["id"][is_new] = self._new_ids(int(is_new.sum()))
        missed = np.delete(self._tracks, known)
        waiting = missed[stamp_ns - missed["seen_ns"] < UNSEEN_S * NS_PER_S]
        self._tracks, self._run, self._stamp_ns = np.concatenate([now, waiting]), run, stamp_ns

        footprints = Footprints(*(now[name].copy() for name in Footprints._fields))
        is_young = stamp_ns - now["born_ns"] < SETTLING_S * NS_PER_S
        footprints.velocity_mps[is_young] = seen.velocity_mps[is_young]
        footprints.velocity_mps[:] *= self._speeds.factor
        return now["id"].copy(), footprints

    def _match(
        self, now: NDArray[np.void], stamp_ns: int
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        tracks = self._tracks[:, None]
        elapsed_s = (stamp_ns - tracks["seen_ns"]) / NS_PER_S
        before_mps, now_mps = _plane(tracks["velocity_mps"]), _plane(now["velocity_mps"])
        mean_mps = np.nan_to_num(
            np.where(np.isnan(now_mps), before_mps, (before_mps + now_mps) / 2)
        )
        moved_m = _plane(now["position_m"]) - _plane(tracks["position_m"])
        miss_m = np.abs(moved_m - mean_mps * elapsed_s)
        doubt_mps = np.nan_to_num(GATE_SHARE_OF_SPEED * np.abs(before_mps), nan=UNKNOWN_SPEED_MPS)
        is_near = miss_m < GATE_M + (GATE_MPS + doubt_mps) * elapsed_s
        # Such as one that leaves the grid, and one that enters in the other lane.
        is_near &= ~((before_mps * now_mps.conj()).real < -(OPPOSED_MPS**2))
        # A track that was seen last time goes before one that has been waiting.
        fit = is_near * np.exp(-miss_m / GATE_M - (tracks["seen_ns"] < self._stamp_ns) / 2)
        known, found = linear_sum_assignment(fit, maximize=True)
        return known[is_near[known, found]], found[is_near[known, found]]

    def _new_ids(self, wanted: int) -> list[int]:
        taken = set(self._tracks["id"].tolist())
        ids = (1 + number % LAST_TRACK_ID for number in self._numbers)
        return [*islice((one for one in ids if one not in taken), wanted)]


def _continued(before: NDArray[np.void], now: NDArray[np.void]) -> NDArray[np.void]:
    now["id"], now["born_ns"] = before["id"], before["born_ns"]
    elapsed_s, age_s = (
        np.maximum(now["seen_ns"] - before[since], 1)[:, None] / NS_PER_S
        for since in ("seen_ns", "born_ns")
    )
    gain = np.maximum(1 - np.exp(-elapsed_s / SMOOTHING_S), elapsed_s / age_s)
    moved_m = now["position_m"] - before["position_m"]
    speeds_mps = np.abs([_plane(track["velocity_mps"]) for track in (before, now)])
    stands = speeds_mps.max(0) < STANDING_MPS  # Never without flow
    stands &= np.abs(_plane(moved_m)) < JITTER_M

    usual_mps = np.nan_to_num(before["velocity_mps"])
    measured_mps = usual_mps + gain * (moved_m / elapsed_s - usual_mps)
    np.copyto(now["velocity_mps"], measured_mps, where=np.isnan(now["velocity_mps"]))

    # A vehicle's front is the end that it moves towards, and stays so when it stops.
    turn_rad = wrapped(2 * (now["yaw_rad"] - before["yaw_rad"])) / 2
    yaw_rad = before["yaw_rad"] + np.where(stands, gain[:, 0], 1) * turn_rad
    forward_mps = (_plane(now["velocity_mps"]) * np.exp(-1j * yaw_rad)).real
    now["yaw_rad"] = wrapped(yaw_rad + np.pi * (forward_mps < -2 * STANDING_MPS))

    # What is left of a standing vehicle's motion is the noise of its cells.
    kept = (1 - gain) * stands[:, None]
    now["position_m"] -= kept * (moved_m - now["velocity_mps"] * elapsed_s)
    now["size_m"] -= kept * (now["size_m"] - before["size_m"])
    return now


def _plane(vectors: NDArray[np.float64]) -> NDArray[np.complex128]:
    return np.asarray(vectors[..., 0] + 1j * vectors[..., 1])
