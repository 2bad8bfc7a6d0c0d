"""Whether vehicles keep their ids, and whether their speeds are right."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fiery_ros.datasets.labels import centroids
from fiery_ros.datasets.manoeuvres import standing_ids
from fiery_ros.evaluation.metrics import Maps
from fiery_ros.prediction.result import Prediction

MATCH_M = 2.0  # Between centres, as in nuScenes' tracking benchmark
MOVING_MPS = 2.0


class TrackScores:
    def __init__(self) -> None:
        self._last_ids: dict[int, int] = {}
        self._switches = self._matched = 0
        self._standing_mps: list[float] = []
        self._speed_ratios: list[float] = []

    def new_scene(self) -> None:
        self._last_ids = {}

    def add(self, prediction: Prediction, true: Maps) -> None:
        places, vehicles = centroids(true[0]), prediction.vehicles
        if not (places and vehicles):
            return
        true_m = prediction.in_odom(np.array([*places.values()]))
        apart_m = cdist(true_m, [vehicle.position_m for vehicle in vehicles])
        standing = standing_ids(true) if len(true) > 1 else []
        following = centroids(true[1]) if len(true) > 1 else {}
        mps_per_cell = prediction.grid.resolution_m / prediction.step_s
        for row, column in zip(*linear_sum_assignment(apart_m.clip(max=MATCH_M)), strict=True):
            true_id, vehicle = [*places][row], vehicles[column]
            if apart_m[row, column] < MATCH_M:
                self._matched += 1
                self._switches += self._last_ids.get(true_id, vehicle.id) != vehicle.id
                self._last_ids[true_id] = vehicle.id
                if np.isnan(speed_mps := float(np.linalg.norm(vehicle.velocity_mps))):
                    continue
                if true_id in standing:
                    self._standing_mps.append(speed_mps)
                move = following.get(true_id, places[true_id]) - places[true_id]
                if (true_mps := mps_per_cell * float(np.linalg.norm(move))) > MOVING_MPS:
                    self._speed_ratios.append(speed_mps / true_mps)

    def report(self) -> dict[str, float | None]:
        ratios = np.array(self._speed_ratios)
        return {
            "id_switches": 100 * self._switches / self._matched if self._matched else None,
            "vehicle_frames": self._matched,
            "standing_mps": float(np.median(self._standing_mps)) if self._standing_mps else None,
            "speed_bias": 100 * float(ratios.mean() - 1) if len(ratios) else None,
            "below_half_speed": 100 * float((ratios < 0.5).mean()) if len(ratios) else None,
        }
