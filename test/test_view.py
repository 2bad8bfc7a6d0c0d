"""What RViz is given to show, and its layout."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from test_futures import fork

from fiery_ros import Settings
from fiery_ros.bags.typestore import new
from fiery_ros.diagnostics.health import Level, Status
from fiery_ros.model.config import ModelConfig
from fiery_ros.node import CAMERAS_VIEW, HEALTH_VIEW
from fiery_ros.node.rviz_layout import fitted_layout
from fiery_ros.outputs import backdrop, markers
from fiery_ros.outputs.table import outputs_of
from fiery_ros.render.health import headline, health_strip
from support import drive, outputs
from support.scripted import World, straight

LAYOUT = Path(__file__).parents[1] / "config/fiery.rviz"


def manager_of(path):
    return yaml.safe_load(path.read_text())["Visualization Manager"]


def test_the_layout_shows_only_topics_that_exist_and_no_grid_hides_a_vehicle():
    displays = [d for top in manager_of(LAYOUT)["Displays"] for d in top.get("Displays", [top])]
    types = {f"/fiery/{output.name}": output.message_type for output in outputs_of(ModelConfig())}
    types |= {f"/fiery/{name}": "sensor_msgs/Image" for name in (CAMERAS_VIEW, HEALTH_VIEW)}
    types["/ground_truth/vehicles"] = "visualization_msgs/MarkerArray"

    for display in displays:
        kind = types[display["Topic"]["Value"]].split("/")[1].replace("OccupancyGrid", "Map")
        assert display["Class"] == f"rviz_default_plugins/{kind}"
        assert kind != "Map" or display["Draw Behind"]


def test_the_layout_takes_the_frames_of_the_settings(tmp_path):
    settings = Settings(odom_frame="no: #1", base_frame="1e3")

    manager = manager_of(fitted_layout(LAYOUT, tmp_path, settings))

    views = manager["Views"]
    assert manager["Global Options"]["Fixed Frame"] == "no: #1"
    assert {view["Target Frame"] for view in [views["Current"], *views["Saved"]]} == {"1e3"}
    assert fitted_layout(LAYOUT, tmp_path, Settings()) == LAYOUT


def test_the_demo_is_seen_from_nearer(tmp_path):
    near = fitted_layout(LAYOUT, tmp_path, Settings(checkpoint="demo"))

    usual_m, near_m = (manager_of(path)["Views"]["Current"]["Distance"] for path in (LAYOUT, near))
    assert near_m < 0.6 * usual_m


def test_a_low_probability_is_quiet_and_a_blind_bearing_is_dark():
    prediction = World().see([straight(10, 5)], cameras=drive.CAMERAS[:4])
    prediction.probability[2, 80, 24] = 0.01

    grid = backdrop.shading(new, prediction)

    grey = outputs.cells(grid.data, grid.info)
    blind, empty, faint, vehicle = grey[48, 4], grey[81, 24], grey[80, 24], grey[68, 34]
    assert (blind, vehicle) == (0, 100)
    assert 20 < empty <= faint <= empty + 1


def test_the_ego_and_its_rings_move_with_the_base_frame():
    prediction = replace(World().see([]), base_frame="ego_vehicle")

    _, body, *rings = backdrop.ego(new, prediction).markers

    assert {(m.header.frame_id, m.frame_locked) for m in (body, *rings)} == {("ego_vehicle", True)}
    assert max(body.points, key=lambda point: point.x).y == 0
    assert [ring.points[0].x for ring in rings] == [10, 20]


@pytest.mark.parametrize("has_flow", [True, False])
def test_a_vehicle_without_a_speed_has_only_its_id_and_no_futures(has_flow):
    prediction = World(has_flow=has_flow).see([straight(10, 5)])

    _, label = markers.labels(new, prediction).markers

    assert label.text == "1"
    assert len(markers.futures(new, prediction).markers) == 1


def test_an_unlikely_future_is_fainter():
    prediction = World(samples=10).see(fork)

    _, *shown = markers.futures(new, prediction).markers

    likely, unlikely = np.reshape([m.color.a for m in shown if m.id % 2**16 == 2], (2, 4))
    assert (likely > unlikely).all()


@pytest.mark.parametrize(
    ("level", "age_s", "expected"),
    [
        (Level.OK, 0.2, (Level.OK, "OK: the latency is 0.12 s.")),
        (Level.OK, 7.2, (Level.WARN, "STALE: the last prediction is 7 s old.")),
        (Level.ERROR, 7.2, (Level.ERROR, "STALE: the last prediction is 7 s old.")),
        (Level.OK, None, (Level.WARN, "STARTING: there is no prediction yet.")),
    ],
)
def test_the_health_is_green_only_with_a_fresh_prediction(level, age_s, expected):
    overall = Status("prediction", level, "A long message. " * 40, {"latency_s": 0.1234})

    red, green, _ = health_strip(overall, age_s)[0, 0]

    assert headline(overall, age_s) == expected
    assert (green > red) == (expected[0] is Level.OK)
