"""Differently recorded drives give the same frames."""

from dataclasses import replace

import numpy as np
import pytest

from fiery_ros import FieryError, Settings
from fiery_ros import message_fields as fields
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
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
            RosAdapters(new, TransformTree(), unpack_pixels),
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

    assert received == [(names[i], drive.CALIBRATION, done) for i, done in [(1, 0), (0, 0), (1, 0)]]
    first, *others = (exposure.image for frame in frames for exposure in frame.exposures)
    assert callable(first)
    assert others == ["started 1", "started 2", "started 3"]


@pytest.mark.parametrize(("rate_hz", "stagger"), [(12, 1), (15, 1), (30, 0), (30, 0.2)])
@pytest.mark.parametrize("camera", range(6))
def test_a_lost_image_costs_only_its_view_and_mixes_no_frames(read, rate_hz, stagger, camera):
    stamps_ns = drive.stamps(8, rate_hz) - (drive.STAGGER_NS * (1 - stagger)).astype(int)
    lost = (f"/cam_{camera}/image", stamps_ns[3, camera])
    records = [r for r in recorded.records(stamps_ns) if (r.topic[:12], r.logged_ns) != lost]

    frames, health = read(records)

    expected_ns = stamps_ns.tolist()
    del expected_ns[3][camera]
    assert stamps_of(frames) == expected_ns
    counts = [(c.lost, c.frames_without, c.counts["unmatched"]) for c in health.cameras.values()]
    assert counts == [(1, 1, 0) if index == camera else (0, 0, 0) for index in range(6)]
    assert health.frames["incomplete"] == 0


def test_an_image_that_comes_after_a_newer_frame_is_not_used(read):
    stamps_ns = drive.stamps(6, rate_hz=10)
    records = recorded.records(stamps_ns)
    for record in records:
        if (record.topic, record.logged_ns) == ("/cam_0/image_raw", stamps_ns[3, 0]):
            record.logged_ns = int(stamps_ns[5, 0]) - 1

    frames, health = read(sorted(records, key=lambda record: record.logged_ns))

    expected_ns = stamps_ns.tolist()
    del expected_ns[3][0]
    assert stamps_of(frames) == expected_ns
    assert health.cameras["/cam_0/image_raw"].counts["unmatched"] == 1


@pytest.mark.parametrize("poses_late_s", [-0.6, 0, 0.25])
@pytest.mark.parametrize("poses", [variants.tf_only, variants.odometry_only])
@pytest.mark.parametrize(("count", "rate_hz"), [(30, 2), (3, 2), (20, 10)])
def test_a_loop_loses_no_frame_and_takes_no_pose_from_the_lap_before(
    read, count, rate_hz, poses, poses_late_s
):
    stamps_ns, records = drive.stamps(count, rate_hz), []
    for lap in range(3):
        for record in poses(recorded.records(stamps_ns)):
            record.logged_ns += round(lap * (count / rate_hz + max(poses_late_s, 0)) * 1e9)
            if record.topic == "/tf":
                record.message.transforms[0].transform.translation.z += lap
            if record.topic == "/odom":
                record.message.pose.pose.position.z += lap
            record.logged_ns += round(poses_late_s * 1e9) * (record.topic in ("/tf", "/odom"))
            records.append(record)

    frames, _ = read(sorted(records, key=lambda record: record.logged_ns))

    assert stamps_of(frames) == 3 * stamps_ns.tolist()
    laps = [round(e.odom_from_base[2, 3]) - 12 for frame in frames for e in frame.exposures]
    assert laps == np.repeat(range(3), 6 * count).tolist()


@pytest.mark.parametrize(
    ("cameras", "tf", "has_other_tf"),
    [("/demo", "/demo", False), ("/demo", "/demo", True), ("", "/robot1", False)],
)
def test_tf_may_lie_in_a_namespace(read, cameras, tf, has_other_tf):
    stamps_ns = drive.stamps(3)
    records = variants.tf_only(recorded.records(stamps_ns))
    records = [replace(r, topic=(tf if "/tf" in r.topic else cameras) + r.topic) for r in records]
    other = recorded.tf("/tf", drive.START_NS, ("odom", "base_link", np.eye(4)))

    frames, _ = read([other] * has_other_tf + records)

    assert stamps_of(frames) == stamps_ns.tolist()
    np.testing.assert_allclose(frames[0].odom_from_base, drive.odom_from_base(frames[0].stamp_ns))


@pytest.mark.parametrize("second", ["/gps/odom", "/odom"])
def test_the_odometry_in_use_stays_when_a_second_topic_appears(read, second):
    stamps_ns = drive.stamps(8)
    records = variants.odometry_only(recorded.records(stamps_ns))
    records = [replace(r, topic=r.topic.replace("/odom", "/wheel/odom")) for r in records]
    records += [recorded.odometry(int(ns), np.eye(4), topic=second) for ns in stamps_ns[4:, 0]]

    frames, _ = read(sorted(records, key=lambda record: record.logged_ns))

    assert stamps_of(frames) == stamps_ns.tolist()
    assert {frame.pose_source for frame in frames} == {"/wheel/odom"}


def test_poses_in_a_frame_on_the_ego_are_not_the_egos(read):
    records = variants.only_poses_with_covariance(recorded.records(drive.stamps(3)))
    for record in records:
        if record.topic == "/ndt":
            record.message.header.frame_id = "cam_0"

    with pytest.raises(FieryError, match="No ego poses"):
        read(records)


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
