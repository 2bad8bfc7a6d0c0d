"""The installed node in a process of its own, over real DDS."""

import json
import shutil
import signal
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from fiery_ros import Settings
from fiery_ros.geometry import level, yaw_of
from fiery_ros.message_fields import stamp_ns_of
from fiery_ros.node import READY
from fiery_ros.replay.run import replay
from support import drive, gpu, outputs, planted, recorded, variants
from support.outputs import NUSCENES, needs_nuscenes

pytestmark = pytest.mark.ros
HERE = Path(__file__).parent


@pytest.fixture
def node(start, workspace):
    def run(*parameters):
        flags = [flag for parameter in parameters for flag in ("-p", parameter)]
        return start(workspace["FIERY_NODE"], "--ros-args", *flags)

    return run


@pytest.fixture
def drive_into_planted(start, exchange, tmp_path):
    def run(records, *arguments, delay_s=0):
        flags = "--ros-args", "-p", f"use_sim_time:={'--clock' in arguments}"
        start(sys.executable, HERE / "planted_node.py", delay_s, *flags).wait_for(READY)
        return exchange("--play", recorded.write_bag(tmp_path / "bag", records), *arguments)

    return run


def overall(messages):
    return [array.status[-1] for array in messages["/diagnostics"]]


def counts_of(messages):
    return {pair.key: float(pair.value) for pair in overall(messages)[-1].values}


def assert_same_as_replay(messages, bag, checkpoint, out):
    replay(bag, out, Settings(checkpoint=checkpoint))
    replayed = outputs.read(out)
    assert messages.keys() == replayed.keys() - {"/tf"}
    np.testing.assert_array_equal(outputs.percent(messages), outputs.percent(replayed))


@needs_nuscenes
def test_real_data_gives_the_grids_of_replay(node, exchange, case_path, tmp_path):
    bag, checkpoint = NUSCENES / "scene-0103_bag", case_path("baseline")
    node(f"checkpoint:={checkpoint}").wait_for(READY)

    messages = exchange("--play", bag, "--until-ns", 1533151604047405000)

    outputs.assert_matches_scene_0103(messages, limit=2.0)
    assert_same_as_replay(messages, bag, checkpoint, tmp_path / "out")


def test_best_effort_input_gives_the_grids_of_replay(node, exchange, tiny_path, tmp_path):
    stamps_ns = drive.stamps(4)
    bag = recorded.write_bag(tmp_path / "bag", variants.tf_only(recorded.records(stamps_ns)))
    running = node(f"checkpoint:={tiny_path}")
    running.wait_for(READY)

    messages = exchange("--play", bag, "--best-effort", "--until-ns", stamps_ns.max())

    assert_same_as_replay(messages, bag, tiny_path, tmp_path / "out")
    assert running.stop(signal.SIGTERM) == 0
    assert "Traceback" not in running.log


@pytest.mark.skipif(not gpu.CAN_PRETEND, reason="there is no stand-in for CUDA")
def test_a_gpu_node_says_that_it_builds_then_takes_images_as_they_arrive(
    start, exchange, tiny_path, tmp_path
):
    stamps_ns = drive.stamps(3)
    bag = recorded.write_bag(tmp_path / "bag", recorded.records(stamps_ns))
    flags = "-p", f"checkpoint:={tiny_path}", "-p", "backend:=torch", "-p", "precision:=fp32"
    command = "env", f"XDG_CACHE_HOME={tmp_path}", sys.executable, HERE / "gpu_node.py"
    running = start(*command, "--ros-args", *flags)
    running.wait_for("Building")

    engine = exchange()["/diagnostics"][-1].status[-2]
    shutil.rmtree(tmp_path / "recorded")
    (tmp_path / "go").touch()
    running.wait_for(f"{READY}, with torch in fp32 on cuda:0")
    messages = exchange("--play", bag, "--until-ns", stamps_ns.max())

    assert engine.level == 1
    assert engine.message.startswith("Building the engine for torch in fp32 on cuda:0")
    replay(bag, tmp_path / "out", Settings(tiny_path, precision="fp32", device="cpu"))
    ours, expected = (
        outputs.percent(m).astype(int) for m in (messages, outputs.read(tmp_path / "out"))
    )
    assert np.abs(ours - expected).mean() < 0.5
    assert running.stop() == 0
    assert "prepare" in running.log.partition("Threads that uploaded:")[2]


@pytest.mark.parametrize(
    "variant", [variants.poses_after_the_images, variants.odometry_of_another_frame]
)
def test_a_planted_vehicle_is_at_the_right_metres_in_every_message(drive_into_planted, variant):
    stamps_ns = drive.stamps(3)

    messages = drive_into_planted(
        variant(recorded.records(stamps_ns)), "--until-ns", stamps_ns.max()
    )

    planted.assert_found(messages, stamps_ns.max())
    assert "Predicting." in [status.message for status in overall(messages)]
    last = overall(messages)[-1]
    assert (last.level, "is silent" in last.message) == (2, True)


def test_a_planner_gets_its_paths_scored(start, exchange, tmp_path):
    stamps_ns = drive.stamps(3)
    last_ns = int(stamps_ns.max())
    ego = level(drive.odom_from_base(last_ns))
    # Standing where the planted vehicle will be in 2 s, and well away from it.
    x_m, y_m = (ego[:2, :2] @ np.repeat([(18, 7), (0, -6)], 2, 0).T + ego[:2, 3:]).tolist()
    good = {"stamp_ns": last_ns + 10**9, "poses_per_path": 2, "times_s": [0.0, 1.0]}
    good |= {"x_m": x_m, "y_m": y_m, "yaw_rad": [yaw_of(ego)] * 4}

    def ask(*changes):
        planner = start(
            sys.executable, HERE / "planner.py", json.dumps([good | c for c in changes])
        )
        assert planner.wait() == 0, planner.log
        return json.loads(planner.log.splitlines()[-1])

    start(sys.executable, HERE / "planted_node.py", 0).wait_for(READY)
    (early,) = ask({})
    bag = recorded.write_bag(tmp_path / "bag", recorded.records(stamps_ns))
    exchange("--play", bag, "--until-ns", last_ns)
    scored, stale, *refused = ask(
        {}, {"stamp_ns": 0}, {"frame": "map"}, {"poses_per_path": 3}, {"times_s": [1.0, 0.0]}
    )

    assert (scored["success"], scored["stamp_ns"]) == (True, last_ns)
    assert (scored["is_clear"], scored["conflict_id"]) == ([False, True], [1, 0])
    assert scored["conflict_s"] == pytest.approx([0.1, np.inf], abs=0.15)
    assert scored["probability"] == pytest.approx([0, 1], abs=1e-3)
    assert (stale["is_clear"], stale["unknown_s"]) == ([False, False], [0, 0])
    causes = "no prediction yet", "give them in odom", "multiple of poses_per_path", "times go back"
    for answer, words in zip([early, *refused], causes, strict=True):
        assert not answer["success"]
        assert words in answer["message"]


def test_a_slow_engine_takes_the_newest_frame_and_loses_no_input(drive_into_planted):
    stamps_ns = drive.stamps(36, rate_hz=12)

    messages = drive_into_planted(
        recorded.records(stamps_ns), "--until-ns", stamps_ns.max(), delay_s=0.5
    )

    counts = counts_of(messages)
    assert counts["predicted"] == len(messages["/fiery/occupancy"]) < counts["skipped"]
    assert counts["predicted"] + counts["skipped"] + counts["without_history"] == 36
    assert stamp_ns_of(messages["/fiery/occupancy"][-1]) == stamps_ns.max()


def test_predictions_resume_when_the_bag_loops(drive_into_planted):
    stamps_ns = drive.stamps(20, rate_hz=10)
    once = recorded.records(stamps_ns)
    again = [replace(record, logged_ns=record.logged_ns + 2 * 10**9) for record in once]

    messages = drive_into_planted(once + again, "--until-ns", stamps_ns.max(), "--times", 2)

    assert [*map(stamp_ns_of, messages["/fiery/swept"])].count(stamps_ns.max()) == 2
    counts = counts_of(messages)
    assert counts["predicted"] + counts["skipped"] + counts["without_history"] == 40


@pytest.mark.parametrize("namespace", ["", "/robot1"])
def test_a_volatile_tf_static_is_received_also_in_a_namespace(drive_into_planted, namespace):
    stamps_ns = drive.stamps(3)
    records = variants.tf_only(recorded.records(stamps_ns))
    records = [replace(record, topic=namespace + record.topic) for record in records]

    messages = drive_into_planted(records, "--volatile", "--until-ns", stamps_ns.max())

    planted.assert_found(messages, stamps_ns.max())


def test_a_slow_bag_is_not_silent_nor_one_that_has_yet_to_start_or_has_ended(drive_into_planted):
    stamps_ns = drive.stamps(7, rate_hz=5)

    messages = drive_into_planted(
        recorded.records(stamps_ns), "--clock", 0.1, "--until-ns", stamps_ns.max()
    )

    said = [status.message for array in messages["/diagnostics"] for status in array.status]
    assert not [message for message in said if "silent" in message]
    said = [status.message for status in overall(messages)]
    assert any(message.startswith("Simulated time has not started") for message in said)
    assert "Predicting." in said
    assert said[-1].startswith("Simulated time stands still")


def test_a_forecast_that_hangs_is_an_error(drive_into_planted):
    messages = drive_into_planted(recorded.records(drive.stamps(25)), delay_s=600)

    assert any(s.level == 2 and "forecast has been running" in s.message for s in overall(messages))


def test_a_cv_bridge_that_cannot_load_ends_the_start_with_one_line(start, workspace, tmp_path):
    """As the real one under another NumPy: its compiled part fails at the first image."""
    (tmp_path / "cv_bridge.py").write_text(
        "import sys\n"
        "class CvBridge:\n"
        "    def imgmsg_to_cv2(self, image):\n"
        "        print('Traceback: compiled using NumPy 1.x', file=sys.stderr)\n"
        "        raise ImportError('numpy.core.multiarray failed to import')\n"
    )
    path = f"PYTHONPATH={tmp_path}:{workspace['PYTHONPATH']}"

    failed = start("env", path, workspace["FIERY_NODE"])

    assert failed.wait() == 1
    (line,) = failed.log.splitlines()
    assert "cv_bridge cannot be imported (numpy.core.multiarray failed to import)" in line


def test_predictions_go_on_without_a_camera_and_take_it_back(drive_into_planted):
    stamps_ns = drive.stamps(40, rate_hz=10)
    gone_ns = range(stamps_ns[15, 0], stamps_ns[28, 0])
    records = recorded.records(stamps_ns)
    records = [r for r in records if "0/image" not in r.topic or r.logged_ns not in gone_ns]

    messages = drive_into_planted(records, "--until-ns", stamps_ns.max())

    grids = messages["/fiery/occupancy"]
    ahead = {stamp_ns_of(grid): outputs.cells(grid.data, grid.info)[88, 24] for grid in grids}
    assert {*ahead.values()} == {0, -1}
    assert all(value == -(stamp_ns in gone_ns) for stamp_ns, value in ahead.items())
    assert any(
        s.level == 1 and "/cam_0/image_raw is silent" in s.message for s in overall(messages)
    )


def test_diagnostics_name_a_missing_mount(drive_into_planted):
    messages = drive_into_planted(recorded.without(recorded.records(drive.stamps(3)), "/tf_static"))

    assert messages.keys() == {"/diagnostics"}
    assert any(s.level == 2 and "camera frame 'cam_0'" in s.message for s in overall(messages))


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        ("checkpoint:=/no/such.ckpt", "Cannot read checkpoint /no/such.ckpt"),
        ("max_skew:=0.1", "did you mean max_skew_s"),
        ("max_skew_s:=60", "a number from 0.001 to 0.5"),
        ("cameras:=[front camera]", "'front camera' is no topic name"),
    ],
)
def test_a_bad_parameter_ends_the_node_with_one_line(node, parameter, words):
    failed = node(parameter)

    assert failed.wait() == 1
    (line,) = failed.log.splitlines()
    assert words in line


def test_a_dump_of_the_parameters_starts_the_node(start, workspace, tiny_path, tmp_path):
    dump = {"/fiery": {"ros__parameters": asdict(Settings(tiny_path)) | {"use_sim_time": False}}}
    (tmp_path / "dump.yaml").write_text(json.dumps(dump))

    start(workspace["FIERY_NODE"], "--ros-args", "--params-file", "dump.yaml").wait_for(READY)


def test_strangers_on_the_graph_do_not_stop_predictions(drive_into_planted):
    stamps_ns = drive.stamps(10)
    records = variants.odometry_only(recorded.records(stamps_ns))
    records = [replace(r, topic=r.topic.replace("/odom", "/wheel/odom")) for r in records]
    strangers = "/gps/odom:nav_msgs/Odometry", "/detector/image_raw:sensor_msgs/Image"

    messages = drive_into_planted(records, "--until-ns", stamps_ns.max(), "--strangers", *strangers)

    assert [*map(stamp_ns_of, messages["/fiery/swept"])] == stamps_ns[2:].max(1).tolist()


def test_inside_a_node_process(start):
    process = start(sys.executable, HERE / "checks.py")

    assert process.wait() == 0, process.log


def test_the_live_demo_gives_predictions(start, node, exchange, workspace):
    start(Path(workspace["FIERY_NODE"]).with_name("fiery_demo"), "--ros-args", "-p", "seconds:=3")
    node("checkpoint:=demo", "backend:=torch", "samples:=2").wait_for(READY)

    messages = exchange("--predictions", 5)

    assert all(prediction.vehicles for prediction in messages["/fiery/prediction"])
    shares = [[p.share for p in v.paths] for v in messages["/fiery/prediction"][-1].vehicles]
    assert all(one in ([1], [0.5, 0.5]) for one in shares)
    assert {p.header.frame_id for p in messages["/fiery/prediction"]} == {"odom"}
