"""`ros2 launch`, where ROS 2's own launch is installed."""

from importlib.util import find_spec
from shutil import which

import pytest

from fiery_ros.node import READY
from support import drive, outputs, recorded
from support.outputs import NUSCENES, needs_nuscenes

pytestmark = [
    pytest.mark.ros,
    pytest.mark.skipif(not find_spec("ros2launch"), reason="ros2launch is not installed"),
]
LAUNCH = "ros2", "launch", "fiery_ros", "fiery.launch.py"


@needs_nuscenes
def test_real_data_gives_the_authors_answer(start, exchange, case_path):
    launch = start(*LAUNCH, f"checkpoint:={case_path('baseline')}")
    launch.wait_for(READY)

    messages = exchange("--play", NUSCENES / "scene-0103_bag", "--until-ns", 1533151604047405000)

    outputs.assert_matches_scene_0103(messages, limit=2.0)
    launch.stop()
    assert "process has finished cleanly" in launch.log
    assert "Traceback" not in launch.log


def test_the_argument_overrides_the_file(start, tiny_path, tmp_path):
    config = tmp_path / "my rig: 1.yaml"
    config.write_text(
        "/**: {ros__parameters: {backend: torch, device: cpu, precision: fp32, cameras: []}}\n"
        "fiery: {ros__parameters: {checkpoint: gone}}\n"
    )
    (tmp_path / "1e3").symlink_to(tiny_path)

    launch = start(*LAUNCH, f"config:={config}", "checkpoint:=1e3")

    launch.wait_for(f"{READY}, with torch in fp32")


@pytest.mark.skipif(not find_spec("ros2bag"), reason="ros2bag is not installed")
def test_a_bag_plays_from_its_start_on_simulated_time(start, exchange, tiny_path, tmp_path):
    stamps_ns = drive.stamps(3)
    records = recorded.records(stamps_ns)
    bag = recorded.write_bag(tmp_path / "my bag; $1", records)
    start(*LAUNCH, f"checkpoint:={tiny_path}", f"bag:={bag}")

    messages = exchange("--until-ns", stamps_ns.max())

    assert len(messages["/fiery/occupancy"]) == 1
    assert abs(messages["/diagnostics"][-1].header.stamp.sec - drive.START_NS / 1e9) < 10


@pytest.mark.parametrize("name", ["checkpoint", "config", "bag"])
def test_a_missing_file_fails_the_launch(start, name):
    launch = start(*LAUNCH, f"{name}:=/no/such/file")

    assert launch.wait() == 1
    assert "/no/such/file" in launch.log


@pytest.mark.skipif(bool(which("rviz2")), reason="rviz2 is installed")
def test_without_rviz_installed_nothing_is_started(start):
    launch = start(*LAUNCH, "rviz:=true", "demo:=true")

    assert launch.wait() == 1
    assert "needs the package rviz2" in launch.log
    assert "process started" not in launch.log


def test_the_demo_keeps_to_its_own_cameras_and_tf(start, exchange, tmp_path):
    config = tmp_path / "my_rig.yaml"
    config.write_text("fiery: {ros__parameters: {cameras: [/mine/image_raw], base_frame: mine}}")
    start(*LAUNCH, "demo:=true", f"config:={config}").wait_for("Driving")

    messages = exchange("--predictions", 5)

    assert messages["/fiery/prediction"][-1].vehicles
    listed = start("ros2", "topic", "list", "--no-daemon", "--spin-time", 3)
    listed.wait()
    assert {"/demo/tf", "/tf"} & {*listed.log.split()} == {"/demo/tf"}
