"""Path scoring and the costmap, on scripted traffic."""

from dataclasses import replace

import numpy as np
import pytest
from test_futures import fork

from fiery_ros import FieryError, score_paths
from fiery_ros.planning.costmap import costmap_of
from support import drive
from support.scripted import CAR_M, World, gaps_m, in_odom, straight

BOX_M = [(2, 0.9), (2, -0.9), (-2, -0.9), (-2, 0.9)]
STEPS_S = np.arange(5) / 2


def score(prediction, paths, times_s=STEPS_S, footprint_m=BOX_M, **options):
    return score_paths(prediction, times_s, in_odom(paths), footprint_m, **options)


def test_a_path_meets_a_vehicle_only_at_the_moment_when_it_is_there():
    prediction = World().see([straight(-15, -8), straight(10, -9, 0, 8, np.pi / 2)])
    behind_it, into_it, waiting = straight(0, 0, 3.9), straight(0, 0, 9), straight(0, 0)

    scores = score(prediction, [behind_it, into_it, waiting])

    assert scores.is_clear.tolist() == [True, False, True]
    assert scores.conflict_s[1] == pytest.approx(0.8, abs=0.11)
    assert scores.conflict_id.tolist() == [0, prediction.vehicles[1].id, 0]
    assert scores.probability == pytest.approx([0.5, 0, 0.5], abs=1e-6)


def test_nothing_passes_through_between_two_steps_or_two_poses():
    prediction = World().see([straight(-23, 0, 28)])
    standing, dashing = [(-2, 0, 0)] * 2, [(-2, -7, 1.57), (-2, 10, 1.57)]
    small_m = np.multiply(BOX_M, 0.2)

    scores = score(prediction, [standing, dashing], [0, 1.8], small_m)

    assert scores.conflict_s == pytest.approx([0.7, 0.7], abs=0.11)


@pytest.mark.parametrize("seed", range(3))
def test_conflicts_are_those_of_exact_rectangles(seed):
    rng = np.random.default_rng(seed)

    def line(x_m, y_m, speed_mps):
        yaw_rad = rng.uniform(-np.pi, np.pi)
        return straight(
            x_m, y_m, *speed_mps * np.array([np.cos(yaw_rad), np.sin(yaw_rad)]), yaw_rad
        )

    cars = np.array([line(x_m, rng.uniform(-2, 2), 2.5) for x_m in (-15, 0, 15)])
    paths = np.array([line(*rng.uniform((-14, -4, 0), (14, 4, 3))) for _ in range(500)])

    scores = score(World().see(cars), paths)

    ours, theirs = (np.linspace(p[:, 0], p[:, -1], 41, axis=1) for p in (paths, cars))
    least_m = gaps_m(ours[:, None], (4, 1.8), theirs, CAR_M).min((1, 2))
    has_conflict = np.isfinite(scores.conflict_s)
    assert min((least_m < -0.2).sum(), (least_m > 1.3).sum()) > 100
    assert has_conflict[least_m < -0.2].all()
    assert not has_conflict[least_m > 1.3].any()


def test_what_is_not_known_is_never_clear():
    prediction = World().see([straight(16, 0)], cameras=drive.CAMERAS[:1])
    cases = [
        ([(8, 0, 0), (9, 0, 0)], (0, 2), np.inf),
        ([(8, 0, 0), (9, 0, 0)], (-1, 1), np.inf),
        ([(8, 0, 0), (9, 0, 0)], (0.2, 2.01), 2),  # Past the horizon
        ([(8, 0, 0), (9, 0, 0)], (3, 4), 3),
        ([(8, 0, 0), (9, 0, 0)], (-4, -3), -4),
        ([(8, 0, 0), (8, 8, 0)], (0, 2), 0.9),  # Out of the camera's view
        ([(20, 6, 0), (24, 6, 0)], (0, 2), 0.6),  # Off the grid
        ([(1e9, 0, 0), (1e9, 1, 0)], (1, 2), 1),
        ([(8, 0, 0), (14, 0, 0)], (0, 2), np.inf),  # Into the vehicle
    ]
    paths, times_s, expected_s = zip(*cases, strict=True)

    scores = score(prediction, paths, times_s)

    assert scores.unknown_s == pytest.approx(expected_s, abs=0.21)
    assert scores.is_clear.tolist() == [True] * 2 + [False] * 7
    assert (
        scores.cost[:2].max() < scores.cost[2:-1].min() <= scores.cost[2:-1].max() < scores.cost[-1]
    )


def test_a_checkpoint_without_a_future_clears_only_the_present():
    whole = World().see([])
    present = {name: getattr(whole, name)[:1] for name in ("probability", "instance_ids")}
    present |= {"flow_mps": whole.flow_mps[:0], "sampled_ids": whole.sampled_ids[:, :1]}
    prediction = replace(whole, **present)

    scores = score(prediction, [[(0, 0, 0)] * 2] * 2, [(0, 0), (0, 0.5)])

    assert scores.unknown_s.tolist() == [np.inf, 0]


def test_a_vehicle_of_any_future_is_a_conflict_and_a_likelier_one_costs_more():
    prediction = World(samples=10).see(fork)

    scores = score(prediction, [straight(-5, 6), straight(8, 4), straight(14, -4)])

    assert scores.conflict_id.tolist() == [0, *[prediction.vehicles[1].id] * 2]
    assert scores.cost.argsort().tolist() == [0, 1, 2]


def test_futures_that_differ_in_speed_all_cross_a_path_although_no_cell_is_likely():
    prediction = World(samples=10).see(lambda latent: [straight(22, 0, -17 - 2.5 * latent[0])])

    scores = score(prediction, [straight(0, 0, yaw_rad=1.57)])

    assert prediction.probability[:, 46:51].max() < 0.5
    assert scores.conflict_s == pytest.approx([1.0], abs=0.11)


def test_a_lower_threshold_makes_conflicts_of_doubtful_cells():
    prediction = World().see([])
    prediction.probability[:, 48, 24] = 0.3
    paths = [straight(0, 0), straight(-5, 6)]

    usual, wary = score(prediction, paths), score(prediction, paths, threshold=0.2)

    assert usual.cost == pytest.approx([0.6, 0])
    assert (usual.is_clear.tolist(), wary.is_clear.tolist()) == ([True, True], [False, True])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"poses": [[(0, 0, 0)], [(0, 0, 0)] * 2]}, "rows of several lengths"),
        ({"poses": np.zeros((2, 3))}, r"poses is \[2, 3\]"),
        ({"poses": np.zeros((0, 2, 3))}, r"poses is \[0, 2, 3\]"),
        ({"poses": np.full((1, 2, 3), np.nan)}, "not finite in poses"),
        ({"poses": np.zeros((20_001, 2, 3))}, "past the limit of 20000"),
        ({"times_s": [1, 0]}, "times go back"),
        ({"times_s": [0, 1, 2]}, r"times_s \[3\]"),
        ({"footprint_m": []}, "3 corners or more"),
        ({"footprint_m": np.multiply(BOX_M, 1000)}, "4000 by 1800 m"),
        ({"threshold": 0.9}, "threshold at most 0.5"),
        ({"temperature": 0}, "above 0"),
    ],
)
def test_bad_candidates_are_refused_with_the_cause(change, words):
    given = {"times_s": [0, 1], "poses": np.zeros((1, 2, 3)), "footprint_m": BOX_M}

    with pytest.raises(FieryError, match=words):
        score_paths(World().see([]), **(given | change))


def test_the_costmap_has_each_cell_of_the_swept_grid_where_it_is():
    world, shapes = World(), set()
    for t_s, yaw_rad in enumerate(np.linspace(-0.7, 2.3, 7)):
        prediction = world.see(
            [straight(-15, -8), straight(0, -4, 6)], t_s, (t_s, 0.1, yaw_rad), drive.CAMERAS[:4]
        )
        corner, cells = costmap_of(replace(prediction, vehicles=()))

        centres_m = corner[:2, 3] + (np.moveaxis(np.indices(cells.shape), 0, -1) + 0.5) * 0.5
        grid = prediction.odom_from_corner
        x, y = np.moveaxis(np.floor((centres_m - grid[:2, 3]) @ grid[:2, :2] / 0.5), -1, 0)
        swept = np.pad(prediction.percent.max(0), 1, constant_values=-1)
        expected = swept[(x + 1).clip(0, 97).astype(int), (y + 1).clip(0, 49).astype(int)]
        assert (cells != np.where(expected > 50, 100, -1)).sum() <= 2
        assert {*cells.flat} == {-1, 100}
        assert (cells[[0, -1]] == -1).all() and (cells[:, [0, -1]] == -1).all()
        shapes.add(cells.shape)

    assert len(shapes) == 1


def test_the_costmap_seldom_moves_and_always_holds_the_whole_grid():
    world, corners = World(), set()
    for t_s in range(40):
        prediction = world.see([], t_s, (5 * t_s, 0, 0.2 * t_s))
        corner, cells = costmap_of(prediction)

        ends_m = prediction.in_odom(np.array([[0, 0], [0, 47], [95, 0], [95, 47]]))[:, :2]
        assert (ends_m > corner[:2, 3]).all() and (ends_m < corner[:2, 3] + len(cells) / 2).all()
        corners.add(tuple(corner[:2, 3]))

    assert len(corners) <= 7  # In 150 m along x, and 125 m along y


def test_the_costmap_has_no_gap_behind_a_fast_vehicle_nor_in_a_fork():
    def is_lethal(prediction, *pose):
        corner, cells = costmap_of(prediction)
        return cells[tuple(((in_odom(pose)[:2] - corner[:2, 3]) // 0.5).astype(int))] == 100

    fast = World().see([straight(-20, 3, 20)])

    assert all(is_lethal(fast, x_m, y_m, 0) for x_m in range(-20, 20) for y_m in (2.7, 3.3))
    assert not any(is_lethal(fast, x_m, y_m, 0) for x_m in range(-20, 20) for y_m in (1.2, 4.8))
    assert is_lethal(World(samples=10).see(fork), 8, 2.4, 0)
