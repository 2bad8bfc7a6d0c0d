"""The metrics, the baselines, and `fiery evaluate`."""

import json

import numpy as np
import pytest

from fiery_ros import Prediction, Vehicle
from fiery_ros.cli.main import main
from fiery_ros.evaluation.baselines import constant_velocity, static
from fiery_ros.evaluation.metrics import Forecast, Scores
from fiery_ros.geometry import planar_pose
from fiery_ros.model.config import ModelConfig
from support import forecasts

GRID = ModelConfig().grid


def report(*pairs):
    scores = Scores(GRID)
    for ours, true in pairs:
        scores.add(Forecast(ours > 0, ours), true)
    return scores.report()


def car(rows, ids=(1,) * 5):
    maps = np.zeros((5, *GRID.shape), np.uint16)
    for step, (row, number) in enumerate(zip(rows, ids, strict=True)):
        maps[step, row : row + 8, 100:104] = number
    return maps


def test_iou_and_vpq_are_the_authors():
    scores = report(*map(forecasts.pair, range(4)))

    # From wayveai/fiery's IntersectionOverUnion and PanopticMetric, on the same arrays.
    expected = {"iou": 55.594677, "vpq": 42.840385, "iou_near": 59.163928, "vpq_near": 42.035159}
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-4)


def test_a_path_that_is_lost_stays_where_it_was():
    scores = report((car([10, 15, 18, 22, 26], [1, 1, 1, 2, 2]), car([10, 14, 18, 22, 26])))

    assert (scores["ade_m"], scores["fde_m"]) == ((0.5 + 0 + 2 + 4) / 4, 4)
    assert scores["vpq"] == pytest.approx(100 * (3 + 7 / 9) / 5)


def test_an_empty_road_scores_without_nan():
    nothing = car([0] * 5, [0] * 5)

    assert [*report((nothing, nothing)).values()] == [0, 0, 0, 0, None, None, 0, 1]


def test_the_baselines_start_from_the_models_present():
    ids, heading_north = car([180, 0, 0, 0, 0]), planar_pose(7, 9, np.pi / 2)
    vehicle = Vehicle(1, (), 0, 4, 2, velocity_mps=np.array([0, 5.0, 0]))
    maps = ids * 0.9, ids, ids[None], ids[:0]
    prediction = Prediction(0, "", heading_north, GRID, 0.5, *maps, (vehicle,), 0)

    for baseline, rows in [(static, [180] * 5), (constant_velocity, [180, 185, 190, 195, 200])]:
        np.testing.assert_array_equal(baseline(prediction).ids, car(rows))
        np.testing.assert_array_equal(baseline(prediction).is_vehicle, car(rows) > 0)


def test_a_dataset_is_scored_on_its_val_split(nuscenes_root, tiny_path, tmp_path, capsys):
    flags = "--checkpoint", tiny_path, "--backend", "torch", "--json", str(tmp_path / "scores")

    assert main(["evaluate", "--data", str(nuscenes_root), *flags]) == 0

    scores = json.loads((tmp_path / "scores").read_text())
    assert [*scores] == ["model", "static", "constant_velocity"]
    assert scores["model"]["windows"] == 2
    assert f"{scores['static']['iou']:.1f}" in capsys.readouterr().out


def test_a_file_that_cannot_be_written_is_refused_first(tmp_path, capsys):
    assert main(["evaluate", "--data", "sim", "--json", str(tmp_path / "no/scores")]) == 1
    assert "cannot be written" in capsys.readouterr().err
