"""Differently recorded drives give the same frames."""

from dataclasses import replace

import numpy as np
import pytest

from fiery_ros import FieryError, Settings
from fiery_ros import message_fields as fields
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.bags.synchroniser import StampSynchroniser
from fiery_ros.bags.transforms import TransformTree
from fiery_ros.bags.typestore import new
from fiery_ros.diagnostics.health import Health
from fiery_ros.inputs import topics
from fiery_ros.inputs.images import unpack_pixels
from fiery_ros.inputs.pipeline import InputPipeline, RosAdapters
from support import drive, recorded, variants


@pytest.fixture
def read(tmp_path):
    def frames(records, **settings):
        with open_bag(recorded.write_bag(tmp_path / "bag", records)) as bag:
            recording = Recording(bag, Settings(**settings))
            return [*recording.frames()], recording.health

    return frames


def stamps_of(frames):
    return [[exposure.stamp_ns for exposure in frame.exposures] for frame in frames]


@pytest.mark.parametrize("variant", variants.SAME, ids=lambda variant: variant.__name__)
def test_gives_the_frames_of_the_drive(read, variant):
    stamps_ns = drive.stamps(
        20 if "logged" in variant.__name__ or "by_topic" in variant.__name__ else 4, rate_hz=10
    )
    frames, _ = read(variant(recorded.records(stamps_ns)))

    assert stamps_of(frames) == stamps_ns.tolist()
    for frame, row in zip(frames, stamps_ns, strict=True):
        for ours, expected in zip(frame.exposures, drive.frame(row).exposures, strict=True):
            mounts = ours.camera.base_from_camera, expected.camera.base_from_camera
            np.testing.assert_allclose(*mounts, atol=1e-9)
            np.testing.assert_allclose(ours.odom_from_base, expected.odom_from_base, 0, 1e-3)
            np.testing.assert_array_equal(ours.image(), expected.image())
            assert ours.camera.calibration == drive.CALIBRATION


def test_each_image_is_handed_on_as_it_arrives_once_its_calibration_is_known():
    pipeline, received, frames = (
        InputPipeline(
            Settings(),
            RosAdapters(new, TransformTree(), StampSynchroniser, unpack_pixels),
            Health(lambda: 0.0),
        ),
        [],
        [],
    )
    names = [f"/{camera.name}" for camera in drive.CAMERAS[:2]]
    records = [
        r for r in recorded.records(drive.stamps(2)) if r.topic[:6] in (*names, "/tf", "/tf_st")
    ]
    records.insert(3, records.pop(2))  # The first image, before its calibration
    pipeline.use(topics.find_rig({r.topic: r.message.__msgtype__ for r in records}, Settings()))

    def receive(topic, calibration, image):
        received.append((topic[:6], calibration, len(frames)))
        return f"started {len(received)}"

    pipeline.receive = receive
    for record in records:
        frames += pipeline.take(record.topic, record.message)

    assert received == [(names[i], drive.CALIBRATION, done) for i, done in [(1, 0), (0, 1), (1, 1)]]
    first, *others = (exposure.image for frame in frames for exposure in frame.exposures)
    assert callable(first)
    assert others == ["started 1", "started 2", "started 3"]


@pytest.mark.parametrize(("rate_hz", "stagger"), [(12, 1), (15, 1), (30, 0), (30, 0.2)])
@pytest.mark.parametrize("camera", range(6))
def test_a_lost_image_costs_its_frame_and_mixes_none(read, rate_hz, stagger, camera):
    stamps_ns = drive.stamps(8, rate_hz) - (drive.STAGGER_NS * (1 - stagger)).astype(int)
    lost = (f"/cam_{camera}/image", stamps_ns[3, camera])
    records = [r for r in recorded.records(stamps_ns) if (r.topic[:12], r.logged_ns) != lost]

    frames, health = read(records)

    assert stamps_of(frames) == np.delete(stamps_ns, 3, axis=0).tolist()
    assert sum(camera.counts["unmatched"] for camera in health.cameras.values()) == 5
    assert (
        health.frames["incomplete"],
        health.cameras[frames[0].exposures[camera].camera.name].lost,
    ) == (1, 1)


def test_an_image_that_comes_after_a_newer_frame_is_not_used(read):
    stamps_ns = drive.stamps(4, rate_hz=10)
    records = recorded.records(stamps_ns)
    for record in records:
        if (record.topic, record.logged_ns) == ("/cam_0/image_raw", stamps_ns[1, 0]):
            record.logged_ns = int(stamps_ns[3, 0]) - 1

    frames, _ = read(sorted(records, key=lambda record: record.logged_ns))

    assert stamps_of(frames) == stamps_ns[[0, 2, 3]].tolist()


def test_frames_go_on_after_time_goes_back(read):
    stamps_ns = drive.stamps(30, rate_hz=2)
    once = recorded.records(stamps_ns)
    again = [replace(record, logged_ns=record.logged_ns + 10**11) for record in once]

    frames, _ = read(once + again)

    # The image that shows the jump clears the poses, its own too.
    assert stamps_of(frames) == [*stamps_ns.tolist(), *stamps_ns[1:].tolist()]


def test_poses_are_never_extrapolated(read):
    stamps_ns = drive.stamps(8)
    records = recorded.without(recorded.records(stamps_ns), "/odom")
    records = [r for r in records if r.topic != "/tf" or r.logged_ns < stamps_ns[3, 0]]

    frames, health = read(records)

    assert stamps_of(frames) == stamps_ns[:3].tolist()
    assert health.frames["dropped"] == 5
    assert "No pose of base_link in odom" in health.last_drop


@pytest.mark.parametrize("variant", [variants.tf_only, variants.odometry_only])
def test_poses_are_not_interpolated_across_a_dropout(read, variant):
    stamps_ns = drive.stamps(12)
    records = [
        record
        for record in variant(recorded.records(stamps_ns))
        if "cam" in record.topic or not stamps_ns[3, 0] <= record.logged_ns < stamps_ns[8, 0]
    ]

    frames, health = read(records)

    assert stamps_of(frames) == [*stamps_ns[:3].tolist(), *stamps_ns[8:].tolist()]
    assert "there is none for 3.0 s" in health.last_drop


def test_poses_that_are_not_finite_count_as_a_dropout(read):
    stamps_ns = drive.stamps(7)
    records = variants.odometry_only(recorded.records(stamps_ns))
    for record in records:
        if record.topic == "/odom" and stamps_ns[2, 0] <= record.logged_ns < stamps_ns[5, 0]:
            record.message.pose.pose.position.x = np.nan

    frames, _ = read(records)

    assert stamps_of(frames) == stamps_ns[[0, 1, 5, 6]].tolist()


def test_one_pose_from_the_far_future_costs_no_later_frame(read):
    stamps_ns = drive.stamps(8)
    stray = recorded.odometry(drive.START_NS + 3600 * 10**9, np.eye(4))
    records = [*variants.odometry_only(recorded.records(stamps_ns))]
    records.append(replace(stray, logged_ns=int(stamps_ns[3, 0]) - 1))

    frames, _ = read(sorted(records, key=lambda record: record.logged_ns))

    assert stamps_of(frames) == stamps_ns.tolist()


def test_a_named_odometry_topic_goes_before_tf(read):
    stamps_ns = drive.stamps(2)
    records = [
        recorded.tf("/tf", r.logged_ns, ("odom", "base_link", np.eye(4))) if r.topic == "/tf" else r
        for r in recorded.records(stamps_ns)
    ]

    frames, _ = read(records, odometry_topic="odom")

    np.testing.assert_allclose(frames[1].odom_from_base, drive.odom_from_base(stamps_ns.max()))


def test_odometry_with_a_velocity_but_no_pose_is_refused(read):
    records = variants.odometry_only(recorded.records(drive.stamps(3)))
    for record in records:
        if record.topic == "/odom":
            record.message = recorded.odometry(record.logged_ns, np.eye(4)).message
            linear = fields.vector(new, (6, 0, 0))
            twist = new("geometry_msgs/Twist", linear=linear)
            record.message.twist = new("geometry_msgs/TwistWithCovariance", twist=twist)

    with pytest.raises(FieryError, match="/odom has a velocity, but its position stays zero"):
        read(records)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"base_frame": "base_lnk"}, "base_frame is 'base_lnk', which no tf or odometry has"),
        ({"odom_frame": "odm"}, "odom_frame is 'odm'"),
        ({"odom_frame": "base_link"}, "the ego's own frame"),
        ({"odometry_topic": "/tf"}, "odometry_topic takes nav_msgs/msg/Odometry"),
        ({"cameras": ["/cam_0/camera_info"]}, "cameras takes sensor_msgs/msg/Image"),
        ({"cameras": ["/cam_9/image"]}, "no images on /cam_9/image"),
    ],
)
def test_a_setting_that_does_not_fit_the_input_is_named(read, settings, words):
    with pytest.raises(FieryError, match=words):
        read(recorded.records(drive.stamps(1)), **settings)


def test_settings_choose_cameras_and_frames(read):
    records = recorded.records(drive.stamps(1))
    records.insert(0, recorded.tf("/tf_static", drive.START_NS, ("map", "odom", np.eye(4))))

    (frame,), _ = read(records, cameras=["cam_2/image_raw"], odom_frame="map")

    assert [exposure.camera.name for exposure in frame.exposures] == ["/cam_2/image_raw"]
    assert frame.odom_frame == "map"


def test_each_camera_counts_once():
    images = "image_raw", "image_mono", "image_rect", "image_rect_color", "thumbnail", "depth/image"
    types = {f"/a/{name}": topics.IMAGE for name in images} | {"/b/image": topics.IMAGE}
    types |= {f"{topic}/compressed": topics.COMPRESSED_IMAGE for topic in types}
    types |= {f"/{name}/camera_info": topics.CAMERA_INFO for name in ("a", "a/depth", "b")}
    types |= {"/detector/result": topics.IMAGE}

    rig = topics.find_rig(types, Settings())

    assert [camera.image for camera in rig.cameras] == ["/a/image_rect_color", "/b/image"]
    assert {"/a/thumbnail", "/a/depth/camera_info", "/detector/result"} <= {*rig.unused}
    assert not [topic for topic in rig.unused if topic.startswith("/b")]
