"""`ros2 launch`, where ROS 2's own launch is installed."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from fiery_ros.bags.typestore import new
from fiery_ros.message_fields import header, stamp_ns_of
from fiery_ros.node import READY
from support import drive, outputs, recorded
from support.outputs import NUSCENES, needs_nuscenes

pytestmark = [
    pytest.mark.ros,
    pytest.mark.skipif(not find_spec("ros2launch"), reason="ros2launch is not installed"),
]
LAUNCH = "ros2", "launch", "fiery_ros", "fiery.launch.py"
needs_player = pytest.mark.skipif(not find_spec("ros2bag"), reason="ros2bag is not installed")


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


@needs_player
def test_a_bag_plays_from_its_start_on_simulated_time(start, exchange, tiny_path, tmp_path):
    stamps_ns = drive.stamps(3)
    records = recorded.records(stamps_ns)
    bag = recorded.write_bag(tmp_path / "my bag; $1", records)
    start(*LAUNCH, f"checkpoint:={tiny_path}", f"bag:={bag}")

    messages = exchange("--until-ns", stamps_ns.max())

    assert len(messages["/fiery/occupancy"]) == 1
    assert abs(messages["/diagnostics"][-1].header.stamp.sec - drive.START_NS / 1e9) < 10
    assert "has ended" in messages["/diagnostics"][-1].status[-1].message


@needs_player
def test_a_bags_own_clock_is_the_only_one(start, exchange, tiny_path, tmp_path):
    """A simulator's recording, logged on a wall clock that is a day ahead."""
    stamps_ns = drive.stamps(5)
    records = recorded.records(stamps_ns)
    for now_ns in range(drive.START_NS, int(stamps_ns.max()), 10**8):
        clock = new("rosgraph_msgs/Clock", clock=header(new, now_ns).stamp)
        records.append(recorded.Record("/clock", now_ns, clock))
    for record in records:
        record.logged_ns += 86_400 * 10**9
    bag = recorded.write_bag(tmp_path / "bag", records)
    start(*LAUNCH, f"checkpoint:={tiny_path}", f"bag:={bag}")

    messages = exchange("--until-ns", stamps_ns.max())

    times_ns = [*map(stamp_ns_of, messages["/diagnostics"])]
    assert times_ns == sorted(times_ns)
    assert drive.START_NS < times_ns[-1] <= stamps_ns.max()


@needs_player
def test_recorded_outputs_do_not_pass_for_new_ones(start, exchange, tiny_path, tmp_path):
    stamps_ns = drive.stamps(3)
    old = new("nav_msgs/OccupancyGrid", header=header(new, drive.START_NS, "old"))
    records = [*recorded.records(stamps_ns), recorded.Record("/fiery/swept", drive.START_NS, old)]
    bag = recorded.write_bag(tmp_path / "bag", records)
    start(*LAUNCH, f"checkpoint:={tiny_path}", f"bag:={bag}")

    messages = exchange("--until-ns", stamps_ns.max())

    assert [grid.header.frame_id for grid in messages["/fiery/swept"]] == ["odom"]


@needs_player
def test_a_bag_without_cameras_plays_all_the_same(start, tiny_path, tmp_path):
    records = recorded.without(recorded.records(drive.stamps(3)), "cam_")
    bag = recorded.write_bag(tmp_path / "bag", records)

    launch = start(*LAUNCH, f"checkpoint:={tiny_path}", f"bag:={bag}")

    launch.wait_for("Resuming play")
    launch.wait_for("No cameras")


@needs_player
def test_a_folder_that_is_no_bag_starts_nothing(start, tmp_path):
    launch = start(*LAUNCH, f"bag:={tmp_path}")

    assert launch.wait() == 1
    assert f"rosbag2 cannot open {tmp_path}" in launch.log
    assert "process started" not in launch.log


@pytest.mark.parametrize("name", ["checkpoint", "config", "bag"])
def test_a_missing_file_fails_the_launch(start, name):
    launch = start(*LAUNCH, f"{name}:=/no/such/file")

    assert launch.wait() == 1
    assert "/no/such/file" in launch.log


def test_without_rviz_installed_nothing_is_started(start, workspace):
    only_ours = Path(workspace["FIERY_NODE"]).parents[2]

    launch = start("env", f"AMENT_PREFIX_PATH={only_ours}", *LAUNCH, "rviz:=true", "demo:=true")

    assert launch.wait() == 1
    assert "needs the package rviz2" in launch.log
    assert "process started" not in launch.log


def test_the_demo_keeps_to_its_own_cameras_and_tf(start, exchange, tmp_path):
    config = tmp_path / "my_rig.yaml"
    config.write_text("fiery: {ros__parameters: {cameras: [/mine/image_raw], base_frame: mine}}")
    launch = start(*LAUNCH, "demo:=true", f"config:={config}")
    launch.wait_for("Driving")
    launch.wait_for(READY)

    messages = exchange("--predictions", 5)

    assert messages["/fiery/prediction"][-1].vehicles
    listed = start("ros2", "topic", "list", "--no-daemon", "--spin-time", 3)
    listed.wait()
    assert {"/demo/tf", "/tf"} & {*listed.log.split()} == {"/demo/tf"}
