"""Recordings as they come: public converters' habits, damage, limits, and `fiery inspect`."""

import json
import struct
import zipfile
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
import torch
from rosbags.rosbag2 import StoragePlugin, Writer
from scipy.spatial.transform import Rotation

from fiery_ros import Calibration, FieryError, FrameError, Predictor, Settings
from fiery_ros import message_fields as fields
from fiery_ros.bags.typestore import new, typestore
from fiery_ros.cli.main import main
from fiery_ros.geometry import planar_pose
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.parameter_file import read_parameters
from fiery_ros.preprocess.pixels import decoded
from fiery_ros.preprocess.projection import bearings_of
from fiery_ros.replay.survey import survey
from support import checkpoints, drive, outputs, planted, recorded, variants


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """With the planted engine. Gives the exit status, the messages and the summary."""
    monkeypatch.setattr("fiery_ros.prediction.predictor.load_engine", lambda _: planted.engine())

    def run(bag, *flags, **settings):
        bag = recorded.write_bag(tmp_path / "bag", bag) if isinstance(bag, list) else bag
        config, out = tmp_path / "config.yaml", tmp_path / "out"
        config.write_text(json.dumps({"fiery": {"ros__parameters": settings}}))
        status = main(["replay", str(bag), "--out", str(out), "--config", str(config), *flags])
        if not out.exists():
            return status, None, None
        return status, outputs.read(out), json.loads((out / "summary.json").read_text())

    return run


def mounts(form):
    turns = (Rotation.from_matrix(camera.base_from_camera[:3, :3]) for camera in drive.CAMERAS)
    return [
        " ".join(map(str, [camera.name, *camera.base_from_camera[:3, 3], *form(turn)]))
        for camera, turn in zip(drive.CAMERAS, turns, strict=True)
    ]


@pytest.mark.filterwarnings("ignore:Gimbal")
@pytest.mark.parametrize("poses", [variants.tf_only, variants.odometry_only])
@pytest.mark.parametrize("form", [Rotation.as_quat, lambda turn: turn.as_euler("xyz")])
def test_mounts_come_from_the_settings(tmp_path, poses, form):
    records = recorded.without(poses(recorded.records(drive.stamps(1))), "/tf_static")

    (frame,) = recorded.frames(tmp_path, records, mounts=mounts(form))

    for ours, camera in zip(frame.exposures, drive.CAMERAS, strict=True):
        np.testing.assert_allclose(ours.camera.base_from_camera, camera.base_from_camera, atol=1e-9)
    np.testing.assert_allclose(
        frame.odom_from_base, drive.odom_from_base(frame.stamp_ns), atol=1e-9
    )


def test_a_mount_may_name_the_topic_have_x_forward_and_overrule_tf(tmp_path):
    given = ["/cam_0/image_raw: 2, 0, 1.2, 0, 0, 0.5"]

    (frame,) = recorded.frames(tmp_path, recorded.records(drive.stamps(1)), mounts=given)

    expected = planar_pose(2, 0, 0.5, 1.2) @ drive.BODY_FROM_OPTICAL
    np.testing.assert_allclose(frame.exposures[0].camera.base_from_camera, expected, atol=1e-9)


def test_a_mount_may_leave_the_transport_out_of_the_topic(tmp_path, caplog):
    caplog.set_level("WARNING")
    given = ["/cam_1/image_raw 2 0 1.2 0 0 0"]

    (frame,) = recorded.frames(tmp_path, recorded.records(drive.stamps(1)), mounts=given)

    assert frame.exposures[1].camera.name == "/cam_1/image_raw/compressed"
    assert frame.exposures[1].camera.base_from_camera[2, 3] == 1.2
    assert not caplog.text


def test_a_mount_that_names_no_camera_is_told_of_once(tmp_path, caplog):
    caplog.set_level("WARNING")
    bag = recorded.write_bag(tmp_path, recorded.records(drive.stamps(3)))

    found = survey(bag, Settings(mounts=["cma_0 2 0 1.2 0 0 0"]))

    assert found.problems == caplog.messages
    assert "no camera with cma_0, while tf's mount is used for cam_0" in caplog.text


@pytest.mark.parametrize(
    "text",
    ["cam 1 0 1", "cam 1 0 1 0 0 180", "1 0 1 0 0 0", "cam 1 0 1 0 0 0 0", "cam nan 0 1 0 0 0"],
)
def test_a_wrong_mount_is_named(text):
    with pytest.raises(FieryError, match=f"mounts has '{text}'.*radians"):
        Settings(mounts=[text])


def converted(namespace, name, encoding, base, pose):
    """Three frames as a converter writes them. `pose` makes what follows each image."""
    for row in drive.stamps(3).tolist():
        for camera, stamp_ns in zip(drive.CAMERAS, row, strict=True):
            header, bgr = (
                fields.header(new, stamp_ns, camera.name),
                drive.image(stamp_ns)[..., ::-1],
            )
            pixels = np.dstack([bgr, *[bgr[..., 0]] * (encoding == "bgra8")])
            for topic, message in [
                (name, recorded.raw_image(pixels, encoding, header)),
                ("camera_info", recorded.camera_info(header)),
            ]:
                yield recorded.Record(f"{namespace(camera.name)}/{topic}", stamp_ns, message)
            yield pose(stamp_ns, base, drive.odom_from_base(stamp_ns))


def on_tf(fixed):
    def make(stamp_ns, base, pose):
        links = [(base, camera.name, camera.base_from_camera) for camera in drive.CAMERAS]
        return recorded.tf("/tf", stamp_ns, (fixed, base, pose), *links)

    return make


def on_odometry(stamp_ns, base, pose):
    return recorded.odometry(stamp_ns, pose, "map", base, "/nuscenes/odom")


CONVERTERS = {
    "nuscenes_to_ros2bag": ("/nuscenes/{}".format, "image_raw", "bgr8", "base_link", on_odometry),
    "ros2_dataset_bridge": (
        lambda name: f"/nuscenes/{name.upper()}",
        "image",
        "8UC3",
        "base_link",
        on_tf("world"),
    ),
    "carla": ("/carla/ego_vehicle/rgb_{}".format, "image", "bgra8", "ego_vehicle", on_tf("map")),
}


@pytest.mark.parametrize("name", CONVERTERS)
def test_a_public_converters_bag_gives_the_tidy_frames(tmp_path, name):
    urdf = mounts(Rotation.as_quat) if name == "nuscenes_to_ros2bag" else []

    frames = recorded.frames(tmp_path, [*converted(*CONVERTERS[name])], mounts=urdf)

    assert [frame.stamp_ns for frame in frames] == drive.stamps(3).max(1).tolist()
    assert frames[0].base_frame == CONVERTERS[name][3]
    for ours, camera in zip(frames[-1].exposures, drive.CAMERAS, strict=True):
        np.testing.assert_array_equal(ours.image(), drive.image(ours.stamp_ns))
        assert ours.camera.calibration == camera.calibration
        np.testing.assert_allclose(ours.camera.base_from_camera, camera.base_from_camera, atol=1e-9)
        np.testing.assert_allclose(
            ours.odom_from_base, drive.odom_from_base(ours.stamp_ns), atol=1e-6
        )


@pytest.mark.parametrize("fault", ["dead", "corrupt", "frozen"])
def test_a_lost_cameras_bearings_are_unknown_in_every_output(replay, tmp_path, capsys, fault):
    stamps_ns = drive.stamps(8)
    records = recorded.records(stamps_ns)
    for record in [*records]:
        # The planted vehicle is in this camera's view, at 27 degrees.
        if (
            record.topic == "/cam_0/image_raw"
            and stamps_ns[3, 0] <= record.logged_ns < stamps_ns[6, 0]
        ):
            if fault == "dead":
                records = [other for other in records if other is not record]
            elif fault == "corrupt":
                record.message.data = record.message.data[:50]
            else:
                record.message.header = fields.header(new, int(stamps_ns[2, 0]), "cam_0")

    status, messages, summary = replay(records, "--video")

    assert (status, summary["predictions"]) == (0, 6)
    assert "/cam_0/image_raw is missing from" in capsys.readouterr().out
    for topic in *outputs.STEP_TOPICS, "/fiery/swept", "/fiery/flow/speed":
        grids = [outputs.cells(grid.data, grid.info) for grid in messages[topic]]
        # 20 m ahead; and 20 m behind, which other cameras see
        assert [(grid[88, 24], grid[8, 24]) for grid in grids] == [
            (0, 0),
            *[(-1, 0)] * 3,
            (0, 0),
            (0, 0),
        ]
        assert (grids[2] > 0).sum() == (grids[0] > 0).sum()
    whole = messages["/fiery/prediction"][2]
    assert {outputs.cells(step.probability, whole.info)[88, 24] for step in whole.steps} == {-1}
    with av.open(tmp_path / "out/video.mp4") as video:
        assert video.streams.video[0].frames == 6


def test_a_frame_across_a_jump_of_the_pose_is_dropped():
    predictor, frame = Predictor(engine=planted.engine()), drive.frame(drive.stamps(1)[0])
    before_the_jump = replace(frame.exposures[0], odom_from_base=np.eye(4))

    with pytest.raises(FrameError, match="pose jumped"):
        predictor.predict(replace(frame, exposures=[before_the_jump, *frame.exposures[1:]]))


@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
@pytest.mark.parametrize("loss", ["cut", "cut, no metadata", "zeros"])
def test_a_cut_off_bag_gives_what_is_readable_and_fails(replay, tmp_path, capsys, storage, loss):
    stamps_ns, bag = drive.stamps(24), tmp_path / "cut bag"
    with Writer(bag, version=8, storage_plugin=storage) as writer:
        connections = {}
        for record in recorded.records(stamps_ns):
            kind, topic = record.message.__msgtype__, record.topic
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=typestore())
            writer.write(
                connections[topic],
                record.logged_ns,
                typestore().serialize_cdr(record.message, kind),
            )
    (file,) = bag.glob("cut*")
    content = file.read_bytes()
    kept = len(content) * 2 // 3
    file.write_bytes(content[:kept].ljust(len(content) * (loss == "zeros"), b"\0"))
    if "metadata" in loss:
        (bag / "metadata.yaml").unlink()

    status, messages, summary = replay(bag)

    predicted_ns = [*map(fields.stamp_ns_of, messages["/fiery/swept"])]
    assert (status, summary["complete"]) == (1, False)
    assert 7 <= len(predicted_ns) <= 15
    *whole_ns, last_ns = predicted_ns  # The last frame may have lost some of its images.
    assert whole_ns == stamps_ns[2 : 2 + len(whole_ns), -1].tolist()
    assert last_ns in stamps_ns[2 + len(whole_ns)]
    line = capsys.readouterr().err
    assert "cut off" in line
    assert 0 <= float(line.split("log time ")[1][:14]) - predicted_ns[-1] / 1e9 + 1e-3 < 0.6


@pytest.mark.parametrize(("extension", "size_at"), [(".jpg", b"\xff\xc0"), (".png", b"IHDR")])
def test_a_small_file_that_claims_a_huge_image_is_refused(extension, size_at):
    data = bytearray(cv2.imencode(extension, drive.image(0))[1])
    at = data.index(size_at)
    if extension == ".jpg":
        struct.pack_into(">HH", data, at + 5, 30_000, 30_000)
    else:
        struct.pack_into(">II", data, at + 4, 30_000, 30_000)
        struct.pack_into(">I", data, at + 17, zipfile.crc32(data[at : at + 17]))

    with pytest.raises(FrameError, match=r"is past the limit of .*40 megapixels"):
        decoded("/camera", bytes(data))


def test_other_limits_are_refused_by_name(tmp_path, monkeypatch):
    with pytest.raises(FrameError, match="past the limit"):
        Calibration(60_000, 60_000, 1, 1, 0, 0, (0.1, 0, 0, 0))
    with pytest.raises(FieryError, match="17 cameras, and the limit is 16"):
        Settings(cameras=[f"/{index}" for index in range(17)])

    stored = checkpoints.tiny()
    stored["hyper_parameters"]["LIFT"]["X_BOUND"] = [-1e6, 1e6, 1]
    stored["hyper_parameters"]["LIFT"]["Y_BOUND"] = [-1e6, 1e6, 1]
    torch.save(stored, tmp_path / "wide.ckpt")
    with pytest.raises(FieryError, match=r"grid of \[2000000, 2000000\] must be from 8 to 1024"):
        load_checkpoint(str(tmp_path / "wide.ckpt"))

    monkeypatch.setattr("fiery_ros.limits.CHECKPOINT_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "packed.ckpt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data", bytes(10**7))
    with pytest.raises(FieryError, match="past the limit"):
        load_checkpoint(str(tmp_path / "packed.ckpt"))


def test_inspect_tells_of_the_rig_and_writes_its_parameters(tmp_path, capsys):
    stamps_ns = drive.stamps(30, rate_hz=10)
    records = recorded.without(variants.odometry_only(recorded.records(stamps_ns)), "cam_3")
    records = [
        r for r in records if (r.topic, r.logged_ns) != ("/cam_2/image_raw", stamps_ns[9, 2])
    ]
    bag, config = recorded.write_bag(tmp_path / "bag", records), tmp_path / "rig.yaml"
    command = ["inspect", str(bag), "--write-config", str(config), "--draw", str(tmp_path / "rig")]

    assert main(command) == 0

    printed = capsys.readouterr().out
    for fact in [
        "/cam_2/image_raw: 29 images, 1 lost, 10.0 Hz, 160x90, 77 deg wide, "
        "facing 120 deg, at (1.00, 0.00, 1.50) m, pitch 0.0 deg, roll 0.0 deg",
        "It is 1.50 m above the ground, and is resampled to",
        "Ground: taken to lie at base_link. If not, set base_height_m.",
        "Frames: 30, with a skew of 43 ms",
        "Coverage: 88% of the bearings. Unknown, to the left from ahead: 159 to 202 deg",
        "Poses: base_link in odom, from /odom",
        "Problem: Frames without /cam_2/image_raw: 1",
    ]:
        assert fact in printed
    written = read_parameters(config)
    assert (len(written["cameras"]), written["odometry_topic"]) == (5, "/odom")
    assert len(recorded.frames(tmp_path / "again", records, **written)) == 30
    blue, green, red = np.moveaxis(cv2.imread(tmp_path / "rig").astype(int), -1, 0)
    assert np.argwhere((red > 200) & (green + blue < 160)).mean(0) == pytest.approx(
        [690, 360], abs=10
    )
    assert main(command) == 1
    assert read_parameters(config) == written


def test_inspect_counts_a_jump_that_starts_the_history_afresh(tmp_path, capsys):
    stamps_ns = drive.stamps(6)
    records = recorded.without(recorded.records(stamps_ns), "/odom")
    for record in records:
        if record.topic == "/tf" and record.logged_ns >= stamps_ns[3, 0]:
            record.message.transforms[0].transform.translation.x += 10

    assert main(["inspect", str(recorded.write_bag(tmp_path, records))]) == 0

    assert "Jumps of the pose: 1\n" in capsys.readouterr().out


def test_a_fisheyes_field_of_view_is_that_of_its_distortion():
    lens = replace(drive.CALIBRATION, fx=60.0, fy=60.0, distortion=(0,) * 4, fisheye=True)

    share = bearings_of(drive.camera("", 0, lens)).mean()

    assert 2 * np.pi * share == pytest.approx(lens.width / lens.fx, abs=0.01)


def test_inspect_lists_the_cameras_of_a_bag_that_gives_no_frame(tmp_path, capsys):
    records = recorded.without(recorded.records(drive.stamps(2)), "/tf_static")

    assert main(["inspect", str(recorded.write_bag(tmp_path, records))]) == 1

    printed = capsys.readouterr()
    assert printed.out.count("2 images") == 6
    assert "in the setting mounts" in printed.err


def test_a_jump_of_ten_metres_at_two_hertz_starts_the_history_afresh():
    predictor, predicted = Predictor(engine=planted.engine()), []
    for index, row in enumerate(drive.stamps(7)):
        frame, moved = drive.frame(row), planar_pose(10 * (index >= 3), 0)
        exposures = [replace(e, odom_from_base=moved @ e.odom_from_base) for e in frame.exposures]
        predicted.append(bool(predictor.predict(replace(frame, exposures=exposures))))

    assert predicted == [False, False, True, False, False, True, True]


def test_a_camera_that_dies_in_the_last_of_three_frames_still_leaves_a_prediction(replay):
    status, _, summary = replay(recorded.records(drive.stamps(3))[:-1])

    assert (status, summary["predictions"]) == (0, 1)
