"""Whether vehicles keep their ids, and whether those that stand are seen to."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fiery_ros.datasets.labels import centroids
from fiery_ros.datasets.manoeuvres import standing_ids
from fiery_ros.evaluation.metrics import Maps
from fiery_ros.prediction.result import Prediction

MATCH_M = 2.0  # Between centres, as in nuScenes' tracking benchmark


class TrackScores:
    def __init__(self) -> None:
        self._last_ids: dict[int, int] = {}
        self._switches = self._matched = 0
        self._speeds_mps: list[float] = []

    def new_scene(self) -> None:
        self._last_ids = {}

    def add(self, prediction: Prediction, true: Maps) -> None:
        places, vehicles = centroids(true[0]), prediction.vehicles
        if not (places and vehicles):
            return
        true_m = prediction.in_odom(np.array([*places.values()]))
        apart_m = cdist(true_m, [vehicle.position_m for vehicle in vehicles])
        standing = standing_ids(true) if len(true) > 1 else []
        for row, column in zip(*linear_sum_assignment(apart_m.clip(max=MATCH_M)), strict=True):
            true_id, vehicle = [*places][row], vehicles[column]
            if apart_m[row, column] < MATCH_M:
                self._matched += 1
                self._switches += self._last_ids.get(true_id, vehicle.id) != vehicle.id
                self._last_ids[true_id] = vehicle.id
                if true_id in standing and np.isfinite(vehicle.velocity_mps).all():
                    self._speeds_mps.append(float(np.linalg.norm(vehicle.velocity_mps)))

    def report(self) -> dict[str, float | None]:
        return {
            "id_switches": 100 * self._switches / self._matched if self._matched else None,
            "vehicle_frames": self._matched,
            "standing_mps": float(np.median(self._speeds_mps)) if self._speeds_mps else None,
        }
