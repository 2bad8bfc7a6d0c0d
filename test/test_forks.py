"""The second step of the demo weights' training."""

import cv2
import numpy as np
import pytest
import torch

from fiery_ros import FieryError
from fiery_ros.datasets.labels import centroids, head_targets
from fiery_ros.datasets.manoeuvres import turning_ids
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.training.forks.__main__ import run
from fiery_ros.training.forks.steering import steered
from fiery_ros.training.forks.variety import best_futures, territories


def test_each_vehicle_learns_from_the_future_that_fits_it():
    instances = np.zeros((2, 20, 20), np.int32)
    instances[0, 2, 2] = instances[1, 6, 2] = 7
    instances[0, 2, 17] = instances[1, 6, 17] = 9
    targets = torch.from_numpy(head_targets(instances))[None]
    futures = torch.zeros(1, 2, 2, 7, 20, 20)
    futures[:, :, :, 1] = -5
    futures[0, 0, 1, 1, 6, 2] = futures[0, 1, 1, 1, 6, 17] = 5  # Each has one right,
    futures[0, 0, 1, 1, 6, 14] = futures[0, 1, 1, 1, 6, 5] = 5  # and one wrong.

    best = best_futures(futures, targets, torch.from_numpy(territories(instances))[None], 0)

    np.testing.assert_array_equal(best[0, 1, 1] > 0, instances[1] > 0)


def test_turns_to_either_side_are_found():
    instances = np.zeros((2, 40, 40), np.int32)
    for vehicle, (y, degrees) in enumerate([(6, 40), (20, 5), (33, -40)], 1):
        for ids, x, yaw in [(instances[0], 10, 0), (instances[1], 25, degrees)]:
            cv2.fillPoly(ids, [cv2.boxPoints(((x, y), (10, 4), yaw))[:, ::-1].astype(int)], vehicle)

    assert turning_ids(instances) == [1, 3]


@pytest.mark.parametrize("side", [1, -1])
def test_steering_bends_the_future_of_moving_vehicles_alone(side):
    instances = np.zeros((3, 60, 60), np.int32)
    instances[:, 2:11, 2:6] = 2
    for step, ids in enumerate(instances):
        ids[10 * step + 6 : 10 * step + 15, 28:33] = 1

    bent = steered(instances, side, cell_m=0.5)

    assert turning_ids(bent) == [1]
    # One radian along a circle of 20 cells
    on_circle = 10 + 20 * np.sin(1), 30 + side * 20 * (1 - np.cos(1))
    assert centroids(bent[-1])[1] == pytest.approx(on_circle, abs=0.5)
    np.testing.assert_array_equal(bent[0], instances[0])
    np.testing.assert_array_equal(bent == 2, instances == 2)
    np.testing.assert_array_equal(steered(instances, 0.3 * side, 0.5), instances)


def test_only_the_forecast_learns_and_no_file_is_overwritten(tmp_path):
    run("demo", tmp_path / "forks", drives=1, steps=3)

    before, after = (load_checkpoint(str(name)) for name in ("demo", tmp_path / "forks"))
    changed = [key for key, old in before.tensors.items() if not after.tensors[key].equal(old)]
    assert {key.split(".")[0] for key in changed} == {"forecast"}
    assert "forecast.decoder.stem.conv.weight" in changed
    with pytest.raises(FieryError, match="name a new file"):
        run("demo", tmp_path / "forks", drives=1, steps=3)
