"""How long `score_paths` takes, on the full-size grid: for a new prediction, and again."""

import time
from dataclasses import replace
from statistics import median

import numpy as np

from fiery_ros import Prediction, Vehicle, score_paths
from fiery_ros.model.config import ModelConfig

FOOTPRINT_M = [(3.7, 0.95), (3.7, -0.95), (-1, -0.95), (-1, 0.95)]


def traffic(count: int) -> Prediction:
    rng, ids = np.random.default_rng(0), np.zeros((5, 200, 200), np.uint16)
    flow_mps = np.zeros((4, 2, 200, 200), np.float32)
    for vehicle, (x, y, speed) in enumerate(rng.integers(0, (140, 195, 12), (count, 3)), 1):
        for step in range(5):
            cells = np.s_[x + step * speed : x + step * speed + 10, y : y + 5]
            ids[step][cells] = vehicle
            flow_mps[min(step, 3), 0][cells] = speed
    vehicles = tuple(Vehicle(i + 1, (), 0, 5, 2.5, np.zeros(3)) for i in range(count))
    maps = (ids > 0).astype(np.float32), ids, ids[None], flow_mps
    return Prediction(0, "odom", np.eye(4), ModelConfig().grid, 0.5, *maps, vehicles, 0)


def arcs(count: int, times_s: np.ndarray, top_mps: float, top_radps: float) -> np.ndarray:
    rng = np.random.default_rng(0)
    speed_mps, turn_radps = rng.uniform((0, -top_radps), (top_mps, top_radps), (count, 2)).T[
        ..., None
    ]
    yaw_rad, radius_m = turn_radps * times_s, speed_mps / turn_radps
    return np.stack([radius_m * np.sin(yaw_rad), radius_m * (1 - np.cos(yaw_rad)), yaw_rad], -1)


def median_ms(predictions: list[Prediction], times_s: np.ndarray, poses: np.ndarray) -> float:
    elapsed_s = []
    for prediction in predictions:
        started_s = time.perf_counter()
        score_paths(prediction, times_s, poses, FOOTPRINT_M)
        elapsed_s.append(time.perf_counter() - started_s)
    return 1e3 * median(elapsed_s)


def main() -> None:
    print(
        "| Paths | Poses each | Reach, m | Vehicles | Futures | First call, ms | Later calls, ms |"
    )
    for count, length, top_mps, top_radps, vehicles, futures in [
        (10, 21, 15, 0.5, 40, 1),
        (1000, 21, 15, 0.5, 40, 1),
        (1000, 101, 15, 0.5, 40, 1),
        (1000, 21, 40, 3, 100, 1),
        (1000, 21, 15, 0.5, 40, 10),
        (10_000, 21, 15, 0.5, 40, 1),
    ]:
        prediction, times_s = traffic(vehicles), np.linspace(0, 2, length)
        prediction = replace(prediction, sampled_ids=prediction.sampled_ids.repeat(futures, 0))
        poses = arcs(count, times_s, top_mps, top_radps)
        calls = [replace(prediction) for _ in range(50)], [prediction] * 50
        times_ms = (f"{median_ms(predictions, times_s, poses):.1f}" for predictions in calls)
        print(
            f"| {count}", length, 2 * top_mps, vehicles, futures, *times_ms, sep=" | ", end=" |\n"
        )


if __name__ == "__main__":
    main()
