"""Several futures: their engines, their mean, their paths and their scores."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fiery_ros import FieryError, Predictor, Settings
from fiery_ros.bags.typestore import new
from fiery_ros.engines import load_engine
from fiery_ros.evaluation.futures import FutureScores
from fiery_ros.outputs import lossless, markers
from fiery_ros.postprocess.futures import distinct_paths
from fiery_ros.render import style
from fiery_ros.render.birds_eye import birds_eye
from support import drive, planted
from support.scripted import World, in_odom, straight

PARKED, AHEAD = straight(-15, -8), straight(0, -4, 6)
TURNING = [*AHEAD[:2], (5.6, -2.9, 0.6), (7.4, -0.5, 1.2), (8, 2.4, 1.57)]


def fork(latent):
    """Three draws in ten lie above 0.5."""
    return [PARKED, TURNING if latent[0] > 0.5 else AHEAD]


@pytest.mark.parametrize("backend", ["openvino", "torch"])
def test_a_batch_of_futures_is_each_on_its_own(tiny_engine, tiny_path, backend):
    engine = tiny_engine
    if backend == "torch":
        engine = load_engine(Settings(tiny_path, "torch", "fp32"))
    state = torch.rand(1, 64, 32, 32, generator=torch.Generator().manual_seed(0))
    noise = np.random.default_rng(0).normal(size=(3, 32))

    together = engine.forecast(state, noise).segmentation

    for future, one in zip(together, noise, strict=True):
        torch.testing.assert_close(future, engine.forecast(state, one)[0], atol=1e-3, rtol=1e-3)
    assert not torch.allclose(together[0, 1:], together[1, 1:], atol=0.01)


def test_futures_are_seeded_and_share_all_before_the_roll_out(tiny_engine):
    calls = []
    stages = {
        name: lambda *given, name=name: calls.append(name) or tiny_engine.stages[name](*given)
        for name in tiny_engine.stages
    }

    def last():
        predictor = Predictor(Settings(samples=4), engine=replace(tiny_engine, stages=stages))
        return [predictor.predict(drive.frame(row)) for row in drive.stamps(3)][-1]

    first = last()

    assert calls == ["lift"] * 3 + ["fuse", "present", "forecast"]
    assert first.sampled_ids.shape == (4, 5, 32, 32)
    np.testing.assert_array_equal(first.probability, last().probability)


def test_grids_are_the_mean_and_paths_have_their_shares():
    prediction = World(samples=10).see(fork)

    parked, forking = prediction.vehicles
    assert [path.share for path in parked.paths] == [1]
    assert [path.share for path in forking.paths] == [0.7, 0.3]
    for path, expected in zip(forking.paths, (AHEAD, TURNING), strict=True):
        assert path.points_m[:, :2] == pytest.approx(in_odom(expected)[:, :2], abs=0.2, rel=0)
    ahead, turned = (48 + 24, 24 - 8), (48 + 16, 24 + 5)
    assert [prediction.percent[4][cell] for cell in (ahead, turned)] == [70, 30]
    assert [prediction.instance_ids[4][cell] for cell in (ahead, turned)] == [forking.id, 0]
    assert (prediction.sampled_ids[:, 4, turned[0], turned[1]] == forking.id).sum() == 3
    assert prediction.flow_mps[3, :, 48 + 18, 24 - 8] == pytest.approx([6, 0], abs=0.01)

    message = lossless.whole(new, prediction).vehicles[1]
    assert [(path.share, len(path.points)) for path in message.paths] == [(0.7, 5), (0.3, 5)]
    *_, wide, thin = markers.trajectories(new, prediction).markers
    assert (wide.id, thin.id, wide.color) == (forking.id, forking.id + 2**16, thin.color)
    assert wide.scale.x > thin.scale.x


def test_the_video_writes_shares_only_at_a_fork(monkeypatch):
    written = []
    monkeypatch.setattr(style, "write", lambda picture, text, at_px: written.append(text))

    birds_eye(World(samples=10).see(fork), 480)
    birds_eye(World(samples=10).see(lambda latent: [straight(0, 0, 6 + latent[0])]), 480)

    assert [text for text in written if "%" in text] == ["70%", "30%"]


def test_an_empty_road_has_futures_too():
    prediction = World(samples=3, has_flow=False).see([])

    assert prediction.vehicles == ()
    assert not prediction.sampled_ids.any()


def test_a_path_that_ends_a_step_early_counts_for_the_one_it_agrees_with():
    points_m = np.array([[AHEAD, TURNING, TURNING, TURNING, AHEAD]], float)
    points_m[0, 1:3, 4:] = points_m[0, 4, 1:] = np.nan

    (paths,) = distinct_paths(points_m)

    assert [(share, m.tolist()) for share, m in paths] == [
        (0.6, np.array(TURNING).tolist()),
        (0.2, np.array(AHEAD).tolist()),
        (0.2, np.array(AHEAD[:1]).tolist()),
    ]


def test_a_checkpoint_without_a_distribution_refuses_samples():
    with pytest.raises(FieryError, match="samples is 2, but the checkpoint has no distribution"):
        Predictor(Settings(samples=2), engine=planted.engine())


def test_covering_the_true_future_scores_better():
    true = World().see([PARKED, TURNING]).instance_ids

    def report(samples):
        scores = FutureScores()
        scores.add(World(samples).see(fork), true)
        return scores.report()

    single, several = report(1), report(10)

    assert single["turning_paths"] == several["turning_paths"] == 1
    assert single["min_fde_turning_m"] == pytest.approx(np.hypot(4, 6.4), abs=0.2)
    assert single["min_fde_m"] == pytest.approx(single["min_fde_turning_m"] / 2)
    assert several["min_fde_turning_m"] == several["min_ade_m"] == pytest.approx(0, abs=1e-6)
    assert 0 < several["ged"] < 0.7 * single["ged"]


def test_probabilities_are_held_to_how_often_they_come_true():
    scores, world = FutureScores(), World(samples=10)
    prediction = world.see(fork)
    for path, count in [(AHEAD, 50), (TURNING, 50)]:
        true = World().see([PARKED, path]).instance_ids
        for _ in range(count):
            scores.add(prediction, true)

    report = scores.report()

    assert report["share_gap"] == pytest.approx(0.2)  # 0.7 and 0.3 each came true half the time.
    assert report["probability_gap"] == pytest.approx(0.2, abs=0.01)
    assert report["ended_early"] == 0
