"""The simulator's traffic, pictures, rigs and bags."""

from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest
import torch
import yaml

from fiery_ros import FieryError, Settings
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.cli.main import main
from fiery_ros.datasets.simulated import TRAINING_STREAM, SimulatedScene
from fiery_ros.geometry import invert, yaw_of
from fiery_ros.message_fields import stamp_ns_of
from fiery_ros.model.config import MODELS
from fiery_ros.node import DEMO_CAMERAS
from fiery_ros.preprocess.pixels import decoded
from fiery_ros.preprocess.prepare import Preparer
from fiery_ros.sim.drive import START_NS, Drive
from fiery_ros.sim.rig import Mounted, load_rig
from support import outputs

SMALL = (Mounted("front", (1.7, 0, 1.5), width=160, height=90),)
RIG_FILE = """\
front:
  position_m: [1.7, 0, 1.5]
  width: 160
  height: 90
  distortion: [-0.2, 0.05, 0, 0, 0]
back: {position_m: [0, 0, 2], yaw_deg: 180, pitch_deg: 10, width: 128, height: 96, delay_s: 2e-2}
"""


def at(time_s):
    return START_NS + round(time_s * 1e9)


def picture(drive):
    return drive.image(drive.cameras[0], at(2))


def test_the_seed_alone_decides_a_drive():
    short, long = Drive(5, 3, SMALL), Drive(5, 40, SMALL)

    np.testing.assert_array_equal(picture(short), picture(long))
    for other in Drive(6, 3, SMALL), Drive(5, 3, SMALL, stream=TRAINING_STREAM):
        assert np.abs(picture(other).astype(int) - picture(short)).mean() > 5


@pytest.mark.parametrize("seed", range(4))
def test_traffic_moves_smoothly_and_never_collides(seed):
    drive, last = Drive(seed, 30, SMALL), {}
    for time_s in np.arange(0, 30, 0.5):
        boxes, ego = drive.boxes(at(time_s)), drive.odom_from_base(at(time_s))
        own = np.array([[3.7, 0.9, 0, 1], [-1, 0.9, 0, 1], [-1, -0.9, 0, 1], [3.7, -0.9, 0, 1]])
        outlines = np.float32([*boxes.footprints_m()[..., :2], own @ ego[:2].T])
        centres = outlines.mean(1)
        for i, j in np.argwhere(np.triu(np.abs(centres - centres[:, None]).max(-1) < 8, 1)):
            assert cv2.intersectConvexConvex(outlines[i], outlines[j])[0] < 0.01
        now = dict(zip(boxes.ids, boxes.odom_from_box, strict=True)) | {0: ego}
        for vehicle in now.keys() & last.keys():
            ahead_m, aside_m, _ = (invert(last[vehicle]) @ now[vehicle])[:3, 3]
            assert -1e-3 < ahead_m < 4.7
            assert abs(aside_m) < 0.3 * ahead_m + 1e-3
        last = now


def test_vehicles_park_stop_and_turn_both_ways_and_so_does_the_ego():
    turns, ego_turns, parkers, stoppers = set(), set(), 0, 0
    for seed in range(6):
        drive = Drive(seed, 40, SMALL)
        poses, braking = zip(*map(drive._traffic.at, np.arange(0, 40, 0.5)), strict=True)
        steps = torch.stack(poses).diff(dim=0).numpy()
        turned = np.sin(steps[..., 2]).cumsum(0).round().clip(-1, 1)
        turns, ego_turns = turns | {*turned.ravel()}, ego_turns | {*turned[:, 0]}
        stands = np.hypot(steps[..., 0], steps[..., 1]) < 0.01
        parkers += (~stands[0] & stands[-10:].all(0) & ~braking[-1].numpy()).sum()
        stoppers += (stands[:-20].any(0) & ~stands[-1]).sum()

    assert turns == ego_turns == {-1, 0, 1}
    assert min(parkers, stoppers) > 10


@pytest.mark.parametrize("tilt", [{}, {"pitch_deg": 12, "roll_deg": -7, "position_m": (1, 1, 2.6)}])
def test_vehicle_pixels_lie_on_the_true_boxes(tilt):
    rig = tuple(replace(m, width=320, height=180, **tilt) for m in load_rig("4x100"))
    drive, stamp_ns, seen = Drive(2, 6, rig), at(5), set()
    boxes = drive.boxes(stamp_ns)
    rows, columns = torch.meshgrid(torch.arange(180), torch.arange(320), indexing="ij")
    for camera in drive.cameras:
        depth_m, is_vehicle = drive.shoot(camera, stamp_ns).depth(rows, columns)
        near = (is_vehicle & (depth_m < 20)).numpy()
        pixels = np.stack([columns[near], rows[near], np.ones(near.sum())])
        points = np.linalg.inv(camera.calibration.matrix) @ pixels * depth_m[near].numpy()
        box_from_odom = np.linalg.inv(boxes.odom_from_box)
        box_from_camera = box_from_odom @ drive.odom_from_base(stamp_ns) @ camera.base_from_camera
        inside = box_from_camera[:, :3, :3] @ points + box_from_camera[:, :3, 3:]
        # Not the height: a top's depth is that of the wall below it.
        outside_m = (np.abs(inside) - boxes.sizes_m[..., None] / 2)[:, :2].max(1)
        assert (np.abs(outside_m.min(0)) < 0.15).all()
        seen |= {*boxes.ids[outside_m.argmin(0)]}
    assert len(seen) >= 3


def test_hidden_vehicles_are_not_labelled():
    drive = Drive(2, 6, load_rig())
    boxes, shown = drive.boxes(at(5)), drive.visible_ids(at(5))
    range_m = np.linalg.norm(
        (invert(drive.odom_from_base(at(5))) @ boxes.odom_from_box)[:, :2, 3], axis=1
    )
    is_shown = np.isin(boxes.ids, shown)

    assert is_shown[range_m.argmin()]
    assert 0.2 < is_shown[range_m < 50].mean() < 0.9


def test_training_gets_the_views_that_the_predictor_gets():
    config = MODELS["compact"]
    scene = SimulatedScene(Drive(3, 4, load_rig()), config)

    (quick, _), deployed = scene.views(4), Preparer(config).prepare(scene.frame(4))

    np.testing.assert_array_equal(quick.intrinsics, deployed.intrinsics)
    np.testing.assert_array_equal(quick.ego_from_camera, deployed.ego_from_camera)
    shifts = [(0, 0), *((shift, axis) for shift in (-1, 1) for axis in (2, 3))]
    same, *moved = ((quick.rgb.roll(*s).float() - deployed.rgb).abs().mean() for s in shifts)
    assert same < 2
    for one, other in combinations(moved, 2):  # Off by a fraction of a pixel, one side would win.
        assert same < 0.7 * min(one, other)


def test_the_default_rig_is_nuscenes_and_the_live_demos():
    drive = Drive(0, 1, load_rig())
    stamps_ns = [exposure.stamp_ns for exposure in drive.frame(at(0.5)).exposures]

    assert (max(stamps_ns), np.ptp(stamps_ns) / 1e6) == (at(0.5), pytest.approx(42.6))
    assert sorted(round(2 * c.calibration.fx) for c in drive.cameras) == [808, *[1265] * 5]
    assert [f"/demo/{c.name}/image_raw/compressed" for c in drive.cameras] == DEMO_CAMERAS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bag_gives_back_the_drive(tmp_path, encoding):
    rig, bag = tmp_path / "my rig.yaml", tmp_path / "bag"
    rig.write_text(RIG_FILE, encoding, newline="\r\n")
    flags = "--seed", "4", "--seconds", "1", "--rate", "5", "--rig", str(rig)

    assert main(["simulate", "--out", str(bag), *flags]) == 0

    drive = Drive(4, 1, load_rig(str(rig)))
    with open_bag(bag) as opened:
        frames = [*Recording(opened, Settings()).frames()]
    assert [frame.stamp_ns for frame in frames] == [at(0.02 + i / 5) for i in range(5)]
    truth = drive.frame(frames[-1].stamp_ns)
    for ours, true in zip(frames[-1].exposures, truth.exposures[::-1], strict=True):
        assert ours.camera.calibration == true.camera.calibration
        np.testing.assert_allclose(
            ours.camera.base_from_camera, true.camera.base_from_camera, atol=1e-9
        )
        np.testing.assert_allclose(ours.odom_from_base, true.odom_from_base, atol=1e-6)
        assert np.abs(decoded("", ours.image()).astype(int) - true.image()).mean() < 4

    messages, boxes = outputs.read(bag), drive.boxes(truth.stamp_ns)
    _, *markers = messages["/ground_truth/vehicles"][-1].markers
    assert [(m.id, stamp_ns_of(m)) for m in markers] == [(i, truth.stamp_ns) for i in boxes.ids]
    assert markers[0].pose.position.x == boxes.odom_from_box[0, 0, 3]
    assert np.cos(outputs.yaw(markers[0].pose) - yaw_of(boxes.odom_from_box[0])) == pytest.approx(1)
    driven_m = (invert(drive.odom_from_base(at(0.98))) @ drive.odom_from_base(at(1)))[0, 3]
    assert messages["/odom"][-1].twist.twist.linear.x == pytest.approx(driven_m / 0.02, abs=1e-6)
    # Or `ros2 bag play` would offer the mounts in a way that tf2 does not take.
    topics = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    offers = {
        t["topic_metadata"]["name"]: t["topic_metadata"]["offered_qos_profiles"]
        for t in topics["topics_with_message_count"]
    }
    assert yaml.safe_load(offers["/tf_static"])[0]["durability"] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "does not map"),
        ("a: {}", "position_m"),
        ("a: {position_m: [1, 0, 1], fov: 90}", "fov"),
        ("a: {position_m: [1, 0, 1], width: 100000}", "width of a"),
        ("a:", "a has no position_m"),
        ("a:\n  position_m: 1.7, 0, 1.5", "position_m of a is '1.7, 0, 1.5', not [x, y, z]"),
        ("a: {position_m: [1, 0]}", "not [x, y, z]"),
        ("a: {position_m: [1, 0, 1], yaw_deg: left}", "yaw_deg of a is 'left', not a number"),
        ("a: {position_m: [1, 0, 1], fov_deg: 90, distortion: [-0.3, 0, 0, 0]}", "without a ray"),
        ("a b: {position_m: [1, 0, 1]}", "topic"),
        ("a: {position_m: [1, 0, 1]}\nb: {position_m: [1, 0, 1}", "line 2"),
        ("a: {position_m: [1, 0, 0]}", "not above the ground"),
        ("a: {position_m: [1, 0, 1], fisheye: 1}", "not true or false"),
        ("a: {position_m: [1, 0, 1], fisheye: true, fov_deg: 201}", "from 1 to 200"),
        ("a: {position_m: [1, 0, -1]}", "above the ground"),
        ("a: {position_m: [1, 0, 1]}\na: {position_m: [0, 0, 1]}", "duplicate"),
        ("a: {position_m: [1, 0, 1]}\nA: {position_m: [0, 0, 1]}", "duplicate"),
    ],
)
def test_a_bad_rig_is_refused_before_anything_is_written(tmp_path, capsys, text, cause):
    (tmp_path / "rig").write_text(text)

    assert main(["simulate", "--out", str(tmp_path / "bag"), "--rig", str(tmp_path / "rig")]) == 1

    assert cause in capsys.readouterr().err
    assert not (tmp_path / "bag").exists()


@pytest.mark.parametrize("ring", ["0x90", "13x30", "999999999999x30", "4x201"])
def test_a_ring_past_the_limits_is_refused(ring):
    with pytest.raises(FieryError, match=r"1 to (12|200)"):
        load_rig(ring)
