"""The demo weights on unseen drives: do paths chosen by `score_paths` collide? Do tracks hold?"""

import argparse
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np

from fiery_ros import Prediction, Predictor, Settings, score_paths
from fiery_ros.datasets.scene import presents
from fiery_ros.datasets.simulated import DRIVE_S, SimulatedScene
from fiery_ros.evaluation.tracking import TrackScores
from fiery_ros.geometry import yaw_of
from fiery_ros.sim.drive import START_NS, Drive
from fiery_ros.sim.rig import load_rig
from support.scripted import gaps_m

TIMES_S = np.arange(21) / 10
PROGRESS_M = 6, 11, 16
EGO_M, CENTRE_M = (4.7, 1.9), 1.35  # From the rear axle
FOOTPRINT_M = np.multiply([(1, 1), (1, -1), (-1, -1), (-1, 1)], EGO_M) / 2 + (CENTRE_M, 0)
TICK_NS = 100_000_000


def candidates(progress_m: float) -> tuple[np.ndarray, np.ndarray]:
    """In the ego frame. All get equally far ahead: early or late, and more or less to a side.

    Each has a slight cost of its own, so that the plainest wins among equals.
    """
    asides, hurries = (m.reshape(-1, 1) for m in np.meshgrid(*[np.linspace(-1, 1, 9)] * 2))
    time = TIMES_S / TIMES_S[-1]
    along = time + hurries * time * (1 - time)
    aside_m = asides * progress_m / 3
    yaw_rad = np.arctan(aside_m / progress_m * 6 * along * (1 - along))
    poses = np.stack([progress_m * along, aside_m * along**2 * (3 - 2 * along), yaw_rad], -1)
    return poses, 0.02 * (abs(asides) + abs(hurries) / 2)[:, 0]


def present_alone(prediction: Prediction) -> Prediction:
    held = {n: getattr(prediction, n)[[0] * 5] for n in ("probability", "instance_ids")}
    held["sampled_ids"] = held["instance_ids"][None]
    return replace(prediction, flow_mps=0 * prediction.flow_mps, **held)


def count_collisions(predictor: Predictor, drive: Drive, counts: Counter) -> None:
    """Against the exact boxes of all vehicles, seen or not. They do not react to the path."""

    @cache
    def boxes(stamp_ns: int) -> tuple[np.ndarray, np.ndarray]:
        _, poses, sizes_m = drive.boxes(stamp_ns)
        return np.array([(*pose[:2, 3], yaw_of(pose)) for pose in poses]), sizes_m

    scene = SimulatedScene(drive, predictor.config)
    for index in range(presents(scene.keyframes, predictor.config).stop):
        if not (prediction := predictor.predict(scene.frame(index))):
            continue
        ego, views = prediction.odom_from_ego, (prediction, present_alone(prediction))
        for poses, own_cost in map(candidates, PROGRESS_M):
            poses[..., :2] = poses[..., :2] @ ego[:2, :2].T + ego[:2, 3]
            poses[..., 2] += yaw_of(ego)
            centres = poses.copy()
            centres[..., :2] += CENTRE_M * np.stack(
                [f(poses[..., 2]) for f in (np.cos, np.sin)], -1
            )
            collides = np.zeros(len(poses), bool)
            for tick, now in enumerate(centres.swapaxes(0, 1)):
                true = boxes(prediction.stamp_ns + tick * TICK_NS)
                collides |= (gaps_m(now[:, None], EGO_M, *true) < 0).any(1)
            costs = [score_paths(view, TIMES_S, poses, FOOTPRINT_M).cost for view in views]
            for name, cost in zip(
                ("the forecast", "the present", "nothing"), [*costs, 0], strict=True
            ):
                counts[name] += collides[(cost + own_cost).argmin()]
            counts["the truth"] += collides.all()
            counts["choices"] += 1


class EveryTick(SimulatedScene):
    def _stamp_ns(self, index: int) -> int:
        return START_NS + index * TICK_NS


def score_tracks(predictor: Predictor, drive: Drive, scores: TrackScores, seconds: int) -> None:
    scene = EveryTick(drive, predictor.config)
    scores.new_scene()
    for index in range(10 * seconds):
        if prediction := predictor.predict(scene.frame(index)):
            scores.add(prediction, scene.instances(index))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="demo")
    parser.add_argument("--samples", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--scenes", type=int, default=20)
    arguments = parser.parse_args()
    predictor = Predictor(Settings(arguments.checkpoint, samples=arguments.samples))
    counts, tracks = Counter(), TrackScores()
    for seed in range(arguments.seed, arguments.seed + arguments.scenes):
        drive = Drive(seed, DRIVE_S, load_rig())
        count_collisions(predictor, drive, counts)
        predictor.reset()
        score_tracks(predictor, drive, tracks, seconds=5)
        predictor.reset()

    choices = counts.pop("choices")
    for name, collisions in counts.items():
        print(f"Chosen against {name}: {collisions} of {choices} paths collide")
    print(f"Tracks at 10 Hz: {tracks.report()}")


if __name__ == "__main__":
    main()
