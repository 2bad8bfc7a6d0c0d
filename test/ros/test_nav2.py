"""config/nav2_layer.yaml on Nav2's own costmap node, where that is installed."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from fiery_ros.bags.typestore import new, typestore
from fiery_ros.geometry import planar_pose
from fiery_ros.message_fields import header, level_pose
from fiery_ros.outputs import grids
from support import drive, ros
from support.scripted import World, in_odom, straight

NAV2 = ros.share_of("nav2_costmap_2d")
pytestmark = [pytest.mark.ros, pytest.mark.skipif(not NAV2, reason="Nav2 is not installed")]
HERE = Path(__file__).parent
SHIFT_M = np.array([500_000, 5_400_000])  # Nav2's obstacle layer has only float32.
CELL_M, LETHAL, FREE, UNKNOWN = 0.25, 100, 0, -1
POST_M, WALL_M = (6, -5), (0, 10)


def serialised(grid):
    return bytes(typestore().serialize_cdr(grid, grid.__msgtype__))


def near(x_m, y_m):
    return in_odom((x_m, y_m, 0))[:2] - SHIFT_M


def map_with_a_wall():
    cells = np.full((60, 60), UNKNOWN, np.int8)
    cells[tuple((near(*WALL_M) + 30).astype(int))] = LETHAL
    origin = level_pose(new, (-30, -30, 0), 0)
    info = new("nav_msgs/MapMetaData", resolution=1.0, width=60, height=60, origin=origin)
    stamped = header(new, 0, "odom")
    return new("nav_msgs/OccupancyGrid", header=stamped, info=info, data=grids.row_major(cells))


def scene(world, time_s, ego_x_m, vehicles):
    """The rig is blind to the right."""
    grid = grids.costmap(new, world.see(vehicles, time_s, (ego_x_m, 0, 0), drive.CAMERAS[:4]))
    grid.info.origin.position.x -= SHIFT_M[0]
    grid.info.origin.position.y -= SHIFT_M[1]
    return {
        "ours": serialised(grid),
        "map": serialised(map_with_a_wall()),
        "odom_from_base": planar_pose(*near(ego_x_m, 0), 0.7),
        "post_m": (POST_M[0] - ego_x_m, POST_M[1], 1),
    }


def parameters(tracks_unknown, beside_map):
    """`beside_map` is one of the two ways in docs/planning.md, or None for no map."""
    shipped = yaml.safe_load((HERE.parents[1] / "config/nav2_layer.yaml").read_text())
    values = shipped["local_costmap"]["local_costmap"]["ros__parameters"]
    values |= {"width": 40, "height": 40, "resolution": CELL_M, "publish_frequency": 5.0}
    values |= {"always_send_full_costmap": True, "track_unknown_space": tracks_unknown}
    source = {"topic": "/points", "data_type": "PointCloud2", "clearing": True}
    source |= {"max_obstacle_height": 2.0, "obstacle_max_range": 20.0, "raytrace_max_range": 20.0}
    values["obstacles"] = {
        "plugin": "nav2_costmap_2d::ObstacleLayer",
        "observation_sources": "points",
        "points": source,
    }
    values["plugins"].insert(1, "obstacles")
    if beside_map:
        values["plugins"].insert(0, "static_layer")
        values["static_layer"] = {"plugin": "nav2_costmap_2d::StaticLayer", "map_topic": "/map"}
    if beside_map == "maximum":
        values["use_maximum"] = True
    if beside_map == "container":
        values["plugins"][1] = "vehicles"
        values["vehicles"] = {
            "plugin": "nav2_costmap_2d::PluginContainerLayer",
            "plugins": ["fiery_layer"],
            "fiery_layer": values.pop("fiery_layer"),
        }
    return {"/**": {"ros__parameters": values}}


@pytest.mark.parametrize(
    ("tracks_unknown", "beside_map"),
    [(True, None), (False, None), (True, "container"), (False, "container"), (False, "maximum")],
)
def test_the_layer_only_adds_vehicles(start, tmp_path, tracks_unknown, beside_map):
    if (
        beside_map == "container"
        and "PluginContainerLayer" not in (NAV2 / "costmap_plugins.xml").read_text()
    ):
        pytest.skip("This Nav2 has no PluginContainerLayer")
    world, exchanged = World(), tmp_path / "scenes.pickle"
    moving, on_the_ray = straight(-10, 5, 8), straight(4, -3.3)
    scenes = [scene(world, 0, 0, [moving, on_the_ray]), scene(world, 1, 3, [straight(12, 5)])]
    exchanged.write_bytes(pickle.dumps([*scenes, scene(world, 2, 6, [])]))
    (tmp_path / "nav2.yaml").write_text(yaml.safe_dump(parameters(tracks_unknown, beside_map)))
    executable = NAV2.parents[1] / "lib/nav2_costmap_2d/nav2_costmap_2d"
    nav2 = start(executable, "--ros-args", "--params-file", "nav2.yaml")

    robot = start(sys.executable, HERE / "nav2_robot.py", exchanged)

    assert robot.wait() == 0
    first, second, third = costmaps = pickle.loads(exchanged.read_bytes())

    def cost(costmap, *place_m):
        corner_m, cells = costmap
        return cells[tuple(((near(*place_m) - corner_m) // CELL_M).astype(int))]

    unseen = UNKNOWN if tracks_unknown else FREE
    assert {cost(first, x_m, 5) for x_m in range(-11, 8)} == {LETHAL}
    assert cost(first, 4, -3.3) == LETHAL
    assert {cost(second, x_m, 5) for x_m in range(-11, 8)} == {unseen}
    assert (cost(second, 12, 5), cost(third, 12, 5)) == (LETHAL, unseen)
    assert cost(third, 4, -3.3) in (FREE, unseen)
    for costmap in costmaps:
        assert cost(costmap, *POST_M) == LETHAL
        assert cost(costmap, *WALL_M) == (LETHAL if beside_map else unseen)
        assert cost(costmap, 10, 0) == cost(costmap, 0, -8) == unseen  # In view, and blind
    assert (third[1] == FREE).sum() > 20  # The sensor's rays
    assert nav2.log.count("Resizing") == 1 + bool(beside_map)
