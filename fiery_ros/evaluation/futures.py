"""How well the futures cover the true one, and whether their probabilities come true."""

import numpy as np

from fiery_ros.datasets.labels import centroids
from fiery_ros.datasets.manoeuvres import turning_ids
from fiery_ros.evaluation.metrics import Forecast, Maps, Overlap, matches
from fiery_ros.evaluation.reliability import Reliability
from fiery_ros.geometry import UNKNOWN
from fiery_ros.prediction.result import Prediction


class FutureScores:
    def __init__(self) -> None:
        self._paths: list[tuple[float, float, bool]] = []  # minADE, minFDE, whether it turns
        self._energies: list[float] = []
        self._ends_early: list[float] = []
        self._cells, self._shares = Reliability(), Reliability()

    def add(self, prediction: Prediction, true: Maps) -> None:
        futures = prediction.sampled_ids
        # The futures come in no order, so each with the next is as good as each with each.
        among = [*map(_distance, futures, np.roll(futures, 1, 0))] if len(futures) > 1 else [0]
        to_true = [_distance(future, true) for future in futures]
        self._energies.append(float(2 * np.mean(to_true) - np.mean(among)))
        is_known = prediction.probability[-1] != UNKNOWN
        self._cells.add(prediction.probability[-1][is_known], true[-1][is_known] > 0)

        vehicles, true_steps = {v.id: v for v in prediction.vehicles}, [*map(centroids, true)]
        turning = turning_ids(true)
        for true_id, our_id, _ in matches(prediction.instance_ids[0], true[0])[0]:
            if len(true) > 1 and all(true_id in step for step in true_steps):
                true_m = prediction.in_odom(np.array([step[true_id] for step in true_steps[1:]]))
                # A path that ends stays where it was.
                steps, paths = np.arange(1, len(true)), vehicles[our_id].paths
                ours_m = [m.take(steps, 0, mode="clip") for _, m in paths]
                errors_m = np.linalg.norm(np.array(ours_m) - true_m, axis=-1)
                self._paths.append(
                    (errors_m.mean(1).min(), errors_m[:, -1].min(), true_id in turning)
                )
                self._ends_early.append(100 * (len(paths[0].points_m) < len(true)))
                if len(futures) > 1:
                    is_closest = np.arange(len(paths)) == errors_m.mean(1).argmin()
                    self._shares.add([path.share for path in paths], is_closest)

    def report(self) -> dict[str, float | None]:
        turning = [final_m for _, final_m, turns in self._paths if turns]
        return {
            "min_ade_m": _mean([path[0] for path in self._paths]),
            "min_fde_m": _mean([path[1] for path in self._paths]),
            "min_fde_turning_m": _mean(turning),
            "turning_paths": len(turning),
            "ged": _mean(self._energies),
            "ended_early": _mean(self._ends_early),
            "probability_gap": self._cells.worst_gap,
            "share_gap": self._shares.worst_gap,
        }


def _distance(one: Maps, other: Maps) -> float:
    """100 - VPQ. Two empty futures are equal."""
    overlap = Overlap()
    overlap.add(Forecast(one > 0, one), other)
    return 100 - overlap.vpq if overlap.instances else 0


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
