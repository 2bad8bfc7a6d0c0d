"""`fiery replay`, as users call it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from fiery_ros.bags.writer import BagWriter
from fiery_ros.cli.main import main
from fiery_ros.message_fields import pose_of, stamp_ns_of
from support import drive, outputs, planted, recorded
from support.outputs import NUSCENES, needs_nuscenes

LYFT = NUSCENES.parent / "lyft/drive"
REAL_BAGS = sorted((NUSCENES.parent / "bags").glob("*"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def replay(tmp_path, out, tiny_path):
    def run(bag, *flags):
        if isinstance(bag, list):
            bag = recorded.write_bag(tmp_path / "bag", bag)
        return main(["replay", str(bag), "--out", str(out), "--checkpoint", tiny_path, *flags])

    return run


@pytest.fixture
def refusal(replay, out, capfd):
    """The one line of a replay that must fail, and write nothing."""

    def run(*arguments):
        before = sorted(out.rglob("*")) if out.exists() else None
        assert replay(*arguments) == 1
        assert (sorted(out.rglob("*")) if out.exists() else None) == before
        (line,) = capfd.readouterr().err.splitlines()
        return line

    return run


@pytest.fixture
def plant(monkeypatch):
    monkeypatch.setattr("fiery_ros.prediction.predictor.load_engine", lambda _: planted.engine())


def summary_of(out):
    return json.loads((out / "summary.json").read_text())


@needs_nuscenes
@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1.2), ("auto", 2.0)])
def test_real_data_gives_the_authors_answer(replay, out, case_path, precision, limit):
    flags = "--checkpoint", case_path("baseline"), "--precision", precision

    assert replay(NUSCENES / "scene-0103_bag", *flags) == 0

    outputs.assert_matches_scene_0103(outputs.read(out), limit)


def test_a_planted_vehicle_is_at_the_right_metres_in_every_message(replay, out, plant):
    stamps_ns = drive.stamps(3)

    assert replay(recorded.records(stamps_ns)) == 0

    messages = outputs.read(out)
    planted.assert_found(messages, stamps_ns.max())
    (ego,) = messages["/tf"][0].transforms
    assert (ego.header.frame_id, ego.child_frame_id) == ("odom", "base_link")
    np.testing.assert_allclose(
        pose_of(ego.transform), drive.odom_from_base(stamps_ns.max()), 0, 1e-6
    )
    assert {status.level for status in messages["/diagnostics"][0].status} == {0}


def test_no_frame_is_skipped_and_an_empty_folder_is_taken(replay, out, plant):
    stamps_ns = drive.stamps(15, rate_hz=10)
    out.mkdir()

    assert replay(recorded.records(stamps_ns)) == 0

    assert {path.name for path in out.iterdir()} == {"fiery.mcap", "metadata.yaml", "summary.json"}
    grids = outputs.read(out)["/fiery/occupancy"]
    assert [*map(stamp_ns_of, grids)] == stamps_ns[9:].max(1).tolist()
    counts = {"predictions": 6, "frames_without_history": 9, "frames_dropped": 0, "complete": True}
    assert counts.items() <= summary_of(out).items()


def test_a_checkpoint_without_futures_has_no_topics_for_them(replay, out, case_path):
    assert replay(recorded.records(drive.stamps(1)), "--checkpoint", case_path("static_pon")) == 0

    messages = outputs.read(out)
    names = {topic.removeprefix("/fiery/") for topic in messages}
    assert names == {
        "occupancy",
        "swept",
        "costmap",
        "prediction",
        "markers/instances",
        "markers/labels",
        "markers/ego",
        "view/shading",
        "/tf",
        "/diagnostics",
    }
    (whole,) = messages["/fiery/prediction"]
    assert (whole.info.width, whole.info.height, whole.info.resolution) == (400, 200, 0.25)
    assert np.isnan(whole.vehicles[0].velocity_mps.x)


def test_a_frame_without_a_readable_image_is_dropped_and_reported(replay, out, plant, capsys):
    stamps_ns = drive.stamps(4)
    records = recorded.records(stamps_ns)
    for record in records:
        if "image" in record.topic and record.logged_ns >= stamps_ns[3, 0]:
            record.message.data = record.message.data[:50]

    assert replay(records) == 0

    assert (summary_of(out)["predictions"], summary_of(out)["frames_dropped"]) == (1, 1)
    assert "Cannot read an image on /cam_5/image_raw/compressed" in capsys.readouterr().out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_whole_predictions(replay, out, plant, monkeypatch, number):
    records, write = recorded.records(drive.stamps(6)), BagWriter.write

    def write_and_signal(self, topic, *rest):
        write(self, topic, *rest)
        if topic == "/fiery/occupancy":
            os.kill(os.getpid(), number)

    monkeypatch.setattr(BagWriter, "write", write_and_signal)

    assert replay(records) == 130

    planted.assert_found(outputs.read(out), drive.stamps(3).max())
    assert (summary_of(out)["predictions"], summary_of(out)["complete"]) == (1, False)


def test_flags_override_the_parameter_file(replay, out, tmp_path):
    config = tmp_path / "rig.yaml"
    config.write_text(
        "fiery:\n  ros__parameters:\n    checkpoint: gone\n    backend: torch\n"
        "    cameras: [/cam_0/image_raw]\n"
    )

    assert replay(recorded.records(drive.stamps(3)), "--config", str(config)) == 0

    summary = summary_of(out)
    assert (summary["backend"], [*summary["cameras"]]) == ("torch", ["/cam_0/image_raw"])


@pytest.mark.parametrize(
    ("missing", "cause", "cure"),
    [
        (["image"], "has no cameras", "record sensor_msgs/Image"),
        (["camera_info"], "no calibration for /cam_0/image_raw", "record /cam_0/camera_info"),
        (["2/camera_info"], "no calibration for /cam_2/image_raw", "record /cam_2/camera_info"),
        (["/tf", "/odom"], "no ego poses", "record /tf or a nav_msgs/Odometry"),
        (["/tf_static"], "camera frame 'cam_0'", "on /tf_static"),
        (["/tf_static", "/odom"], "camera frame 'cam_0'", "on /tf_static"),
    ],
)
def test_a_bag_that_lacks_something_is_refused(refusal, missing, cause, cure):
    line = refusal(recorded.without(recorded.records(drive.stamps(3)), *missing))

    assert cause in line
    assert cure in line


def test_a_tree_in_which_nothing_moves_is_no_ego_pose(refusal):
    records = [r for r in recorded.records(drive.stamps(3)) if r.topic not in ("/tf", "/odom")]
    records.append(recorded.tf("/tf_static", drive.START_NS, ("odom", "base_link", np.eye(4))))
    records.append(recorded.tf("/tf", drive.START_NS, ("base_link", "wheel", np.eye(4))))

    assert "No ego poses" in refusal(records)


def test_too_short_a_bag_is_refused(refusal, plant):
    assert "needs 3 frames 0.5 s apart" in refusal(recorded.records(drive.stamps(2)))


@pytest.mark.parametrize(("max_skew_s", "cameras"), [(None, 6), (0.06, 4), (0.01, 0)])
def test_only_max_skew_s_limits_the_stagger(
    replay, out, plant, tmp_path, capfd, max_skew_s, cameras
):
    config = tmp_path / "config.yaml"
    config.write_text(f"fiery: {{ros__parameters: {{max_skew_s: {max_skew_s}}}}}")
    records = recorded.records(drive.stamps(3) + drive.STAGGER_NS)

    status = replay(records, *(["--config", str(config)] if max_skew_s else []))

    assert status == (0 if cameras else 1)
    assert ("span 86 ms: raise max_skew_s" in "".join(capfd.readouterr())) == (cameras < 6)
    if cameras:
        assert sum(not c["frames_without"] for c in summary_of(out)["cameras"].values()) == cameras


@pytest.mark.parametrize(
    ("rate_hz", "step_s"),
    [(2, 0.5), (2.2, 1 / 2.2), (2.5, 0.4), (3, 0.5), (5, 0.5), (7.2, 3.5 / 7.2)],
)
def test_any_rate_gives_predictions_with_their_true_step(replay, out, plant, rate_hz, step_s):
    count = round(4 * rate_hz)

    assert replay(recorded.records(drive.stamps(count, rate_hz))) == 0

    summary, messages = summary_of(out), outputs.read(out)
    assert (
        summary["predictions"] == count - summary["frames_without_history"] >= count - rate_hz - 1
    )
    whole = messages["/fiery/prediction"][-1]
    assert whole.step_s == pytest.approx(step_s)
    # The planted vehicle rides along with the ego, so later on its track corrects its speed.
    earliest = messages["/fiery/prediction"][0]
    (vehicle,) = earliest.vehicles
    first, second, *_ = vehicle.paths[0].points
    step_m = np.hypot(vehicle.velocity_mps.x, vehicle.velocity_mps.y) * earliest.step_s
    assert step_m == pytest.approx(np.hypot(*planted.VELOCITY_MPS) * 0.5)
    assert step_m == pytest.approx(np.hypot(second.x - first.x, second.y - first.y))
    for step, topic in enumerate(outputs.STEP_TOPICS):
        grid = messages[topic][-1]
        for_ns = grid.info.map_load_time.sec * 10**9 + grid.info.map_load_time.nanosec
        assert for_ns - stamp_ns_of(grid) == pytest.approx(step * whole.step_s * 1e9, abs=1)


@pytest.mark.skipif(not LYFT.exists(), reason="../shared/lyft is not part of the project")
def test_the_real_lyft_drive_is_predicted_with_all_its_cameras(replay, out, plant):
    assert replay(LYFT) == 0

    summary = summary_of(out)
    assert summary["predictions"] >= 115
    assert summary["predictions"] + summary["frames_without_history"] == 125
    assert [camera["unmatched"] for camera in summary["cameras"].values()] == [0] * 7


@pytest.mark.skipif(not REAL_BAGS, reason="../shared/bags is not part of the project")
@pytest.mark.parametrize("bag", REAL_BAGS or [None], ids=lambda bag: bag and bag.name)
def test_bags_of_real_releases_open_and_say_what_they_lack(refusal, bag):
    assert ("no calibration" if "images" in bag.name else "no cameras") in refusal(bag)


@pytest.mark.parametrize("kind", ["absent", "folder", "text", "ros1.bag", "cut.mcap", "text.db3"])
def test_a_path_that_is_no_bag_is_refused(refusal, tmp_path, kind):
    path = tmp_path / kind
    if kind == "folder":
        path.mkdir()
    elif kind == "cut.mcap":
        whole = recorded.write_bag(tmp_path / "whole", recorded.records(drive.stamps(3)))
        path.write_bytes((whole / "fiery.mcap").read_bytes()[:50_000])
    elif kind != "absent":
        path.write_text("#ROSBAG V2.0" if "ros1" in kind else "Some notes on the drive.")

    line = refusal(path)

    assert str(path) in line
    assert "ROS 2 bag" in line
    assert ("rosbags-convert" if "ros1" in kind else "give a folder with a metadata.yaml") in line


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (
            "absent",
            "No such file or directory): give a .safetensors file from fiery train",
        ),
        ("empty", "cut off or damaged: delete it and fetch it again"),
        ("half", "cut off or damaged: delete it and fetch it again"),
        ("text", "not a PyTorch file"),
        ("resnet", "lacks a state_dict"),
        ("lightning", "not a usable FIERY checkpoint"),
    ],
)
def test_a_bad_checkpoint_is_refused(refusal, tmp_path, tiny_path, kind, words):
    path, weights = tmp_path / "bad.ckpt", {"conv1.weight": torch.zeros(3)}
    contents = {"empty": b"", "half": Path(tiny_path).read_bytes()[:9_000_000], "text": b"<html>"}
    objects = {"resnet": weights, "lightning": {"state_dict": weights, "hyper_parameters": {}}}
    if kind in contents:
        path.write_bytes(contents[kind])
    elif kind in objects:
        torch.save(objects[kind], path)

    line = refusal(recorded.records(drive.stamps(3)), "--checkpoint", str(path))

    assert str(path) in line
    assert words in line


@pytest.mark.parametrize("name", ["out", "out/notes.txt"])
def test_nothing_is_overwritten(refusal, tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine")

    assert "is not an empty folder" in refusal(recorded.records(drive.stamps(3)))
    assert path.read_text() == "mine"


def test_an_output_that_cannot_be_made_is_refused_first(refusal, tmp_path):
    (tmp_path / "file").touch()

    assert "no folder that can be written" in refusal("absent", "--out", str(tmp_path / "file/out"))


def test_a_camera_that_stops_is_named(replay, plant, capsys):
    stamps_ns = drive.stamps(6)
    records = recorded.records(stamps_ns)
    records = [r for r in records if "2/image" not in r.topic or r.logged_ns < stamps_ns[4, 0]]

    assert replay(records) == 0

    assert "/cam_2/image_raw is missing from 2 frames" in capsys.readouterr().out


def test_help_does_not_import_torch():
    program = "import sys, fiery_ros.cli.main; sys.exit('torch' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
