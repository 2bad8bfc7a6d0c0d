"""The ego is no vehicle, and its neighbours are."""

import numpy as np
import pytest
import torch

from fiery_ros import FieryError, Settings
from fiery_ros.geometry import Axis, Grid
from fiery_ros.mounts import parse_footprint
from fiery_ros.postprocess.ego import outline_of
from fiery_ros.postprocess.grouping import group
from fiery_ros.postprocess.instances import follow
from fiery_ros.sim.rig import Mounted
from support.scripted import World, straight

GRID = Grid(Axis(-24, 24, 0.5), Axis(-12, 12, 0.5))
CAR = "[[3.7, 0.9], [3.7, -0.9], [-1, -0.9], [-1, 0.9]]"
FOLLOWER, BESIDE = straight(-8, 0, 4), straight(1, 3.5, 4)


@pytest.mark.parametrize("samples", [1, 3])
def test_a_vehicle_on_the_ego_goes_from_every_step_and_its_follower_stays(samples):
    with_ego = World(samples).see([straight(0.5, 0, 4), FOLLOWER, BESIDE])

    without = World(samples).see([FOLLOWER, BESIDE])
    assert len(with_ego.vehicles) == 2
    np.testing.assert_array_equal(with_ego.percent, without.percent)
    np.testing.assert_array_equal(with_ego.sampled_ids, without.sampled_ids)
    np.testing.assert_array_equal(with_ego.flow_mps, without.flow_mps)
    assert with_ego.percent[4, 48, 24] > 50  # By then the follower is where the ego is now.


def test_two_neighbours_that_were_taken_for_one_vehicle_stay():
    is_vehicle = torch.zeros(1, *GRID.shape, dtype=torch.bool)
    is_vehicle[0, 45:54, 16:20] = is_vehicle[0, 45:54, 29:33] = True
    centreness, offset = torch.zeros(1, *GRID.shape), torch.zeros(1, 2, *GRID.shape)
    centreness[0, 49, 18] = 1
    sums, of_cell = (part.numpy() for part in group(is_vehicle, centreness, offset, offset[:0]))

    assert follow(sums).ids.max() == 1
    assert not outline_of(tuple(parse_footprint(CAR)), [], GRID).groups(follow(sums), of_cell).any()


def test_the_footprint_reaches_further_than_the_mounts():
    on_the_bonnet = [straight(3, 0, 4), BESIDE]

    assert len(World().see(on_the_bonnet).vehicles) == 2
    prediction = World(ego_footprint=CAR).see(on_the_bonnet)
    assert len(prediction.vehicles) == 1
    assert not prediction.probability[0, 46:56, 23:26].any()


def test_the_default_lies_between_the_mounts_and_is_none_for_cameras_beside_the_road():
    def cells_m(*places_m):
        cameras = [Mounted("cam", (*place_m, 1.5)).camera() for place_m in places_m]
        return GRID.centres_m(outline_of((), cameras, GRID).cells.T)

    on_a_car = cells_m((2, 0), (1, 1), (1, -1))

    assert [*on_a_car.min(0), *on_a_car.max(0)] == [0, -1, 2, 1]
    assert not len(cells_m((10, 8), (10, -8), (-10, 0)))


@pytest.mark.parametrize(
    "text", ["3 by 2", "[[1, 2], [3, 4]]", "[1, 2, 3]", "[[0, 0], [1, 0], [NaN, 1]]", "5"]
)
def test_a_footprint_that_is_no_polygon_is_refused(text):
    with pytest.raises(FieryError, match=r"ego_footprint.*three or more corners"):
        Settings(ego_footprint=text)
