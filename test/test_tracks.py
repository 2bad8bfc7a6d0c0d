"""Ids, footprints and velocities from one prediction to the next."""

import numpy as np
import pytest

from fiery_ros.evaluation.tracking import TrackScores
from fiery_ros.postprocess import tracks
from support.scripted import World, in_odom, straight


def ids_by_lane(prediction):
    """From the ego's right to its left."""
    left = prediction.odom_from_ego[:3, 1]
    return [v.id for v in sorted(prediction.vehicles, key=lambda v: v.position_m @ left)]


@pytest.mark.parametrize("has_flow", [True, False])
@pytest.mark.parametrize("rate_hz", [2, 10])
def test_vehicles_that_pass_each_other_keep_their_ids(rate_hz, has_flow):
    world, seen = World(has_flow=has_flow), set()
    for t_s in np.arange(0, 3, 1 / rate_hz):
        paths = [straight(-15 + 10 * t_s, -2, 10), straight(15 - 8 * t_s, 2, -8), straight(9, 6)]
        prediction = world.see(paths, t_s)
        seen.add(tuple(ids_by_lane(prediction)))
        assert {*prediction.instance_ids[0].flat} == {0, *ids_by_lane(prediction)}

    (ids,) = seen
    fast = next(vehicle for vehicle in prediction.vehicles if vehicle.id == ids[0])
    assert fast.velocity_mps == pytest.approx([10 * np.cos(0.7), 10 * np.sin(0.7), 0], abs=0.3)
    assert fast.yaw_rad == pytest.approx(0.7, abs=0.05)


def test_a_parked_car_stands_still_while_the_ego_turns_around():
    world, parked = World(), straight(3, 6, yaw_rad=0.4)

    vehicles = []
    for t_s in np.arange(0, 6, 0.1):
        yaw_rad = 0.6 * t_s
        ego = 4 * np.sin(yaw_rad), 4 - 4 * np.cos(yaw_rad), yaw_rad
        vehicles += world.see([parked], t_s, ego).vehicles

    assert {(vehicle.id, vehicle.colour) for vehicle in vehicles} == {(1, vehicles[0].colour)}
    poses = np.array([(*vehicle.position_m[:2], vehicle.yaw_rad) for vehicle in vehicles[10:]])
    assert np.abs(poses - in_odom(parked[0])).max() < 0.1
    assert np.linalg.norm(np.diff(poses[:, :2], axis=0), axis=1).max() / 0.1 < 0.3


@pytest.mark.parametrize(("hidden_s", "is_same"), [(1.5, True), (2.5, False)])
def test_a_hidden_vehicle_is_awaited_but_not_published(hidden_s, is_same):
    world = World()
    (before,) = world.see([straight(-12, 3, 6)]).vehicles
    for t_s in np.arange(0.5, hidden_s, 0.5):
        assert world.see([], t_s).vehicles == ()

    (after,) = world.see([straight(-12 + 6 * hidden_s, 3, 6)], hidden_s).vehicles

    assert (after.id == before.id) == is_same


def test_an_oncoming_vehicle_does_not_take_the_id_of_one_that_has_left():
    world = World()
    world.see([straight(21, -2, 10)])

    assert world.see([straight(21, 2, -10)], 1).vehicles[0].id == 2


def test_smoothing_never_leaves_a_vehicle_far_from_its_cells():
    world = World()
    for t_s in np.arange(0, 2, 0.5):
        world.see([straight(5, 3)], t_s)

    (vehicle,) = world.see([straight(5, 5)], 1.7).vehicles

    assert vehicle.position_m[:2] == pytest.approx(in_odom((5, 5, 0))[:2], abs=0.1, rel=0)


@pytest.mark.parametrize("jump", [{"time_s": 0.5}, {"time_s": 1.1, "ego": (12, 0, 0)}])
def test_no_id_crosses_a_jump(jump):
    world = World()
    before = world.see([straight(5, 3)], 1)

    after = world.see([straight(5, 3)], **jump)

    assert (before.vehicles[0].id, after.vehicles[0].id) == (1, 2)
    assert world.predictor.latest is after
    world.predictor.reset()
    assert world.predictor.latest is None


def test_ids_start_over_past_those_in_use(monkeypatch):
    monkeypatch.setattr(tracks, "LAST_TRACK_ID", 3)
    world = World()

    found = [
        ids_by_lane(world.see([straight(0, -8), straight(-20 + 13 * i, 5)], 2.5 * i))
        for i in range(4)
    ]

    assert [lane[0] for lane in found] == [2] * 4
    assert [lane[1] for lane in found] == [1, 3, 1, 3]


def test_a_switch_is_counted():
    world, scores = World(), TrackScores()
    for t_s in range(4):
        if t_s == 3:
            world.predictor.reset()
        paths = [straight(5, 3), straight(4 * t_s, -3, 4)]
        scores.add(world.see(paths[: 1 + (t_s < 2)], t_s), World().see(paths[:1]).instance_ids)

    assert scores.report() == {
        "id_switches": 25,
        "vehicle_frames": 4,
        "standing_mps": 0,
        "speed_bias": None,
        "below_half_speed": None,
    }


def test_speeds_are_scored_against_the_labels():
    true = World().see([straight(-15, -8, 4), straight(-15, 8, 4), straight(10, 0)]).instance_ids
    scores = TrackScores()

    scores.add(World().see([straight(-15, -8, 4), straight(-15, 8, 1), straight(10, 0)]), true)

    report = scores.report()
    assert report["speed_bias"] == pytest.approx(-37.5)
    assert (report["below_half_speed"], report["standing_mps"]) == (50, 0)


@pytest.mark.parametrize(("period_s", "flow_share"), [(0.1, 0.85), (0.4, 1.15), (0.2, 1)])
def test_speeds_follow_how_far_vehicles_really_get(period_s, flow_share):
    world = World()
    for time_s in np.arange(0, 4.01, period_s):
        lanes = [straight(-20 + 5 * time_s, y_m, 5 * flow_share) for y_m in (-9, -5, 5)]
        prediction = world.see([*lanes, straight(10, 9)], time_s)

    speeds_mps = sorted(np.linalg.norm(vehicle.velocity_mps) for vehicle in prediction.vehicles)
    assert speeds_mps == pytest.approx([0, 5, 5, 5], abs=0.15)
