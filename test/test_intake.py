"""Differently recorded drives give the same frames."""

from dataclasses import replace

import numpy as np
import pytest

from fiery_ros import Settings
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.messages import topics
from support import drive, variants


@pytest.fixture
def read(tmp_path):
    def frames(records, **settings):
        with open_bag(drive.write_bag(tmp_path / "bag", records)) as bag:
            recording = Recording(bag, Settings(**settings))
            return [*recording.frames()], recording.health

    return frames


def stamps_of(frames):
    return [[exposure.stamp_ns for exposure in frame.exposures] for frame in frames]


@pytest.mark.parametrize("variant", variants.SAME, ids=lambda variant: variant.__name__)
def test_gives_the_frames_of_the_drive(read, variant):
    stamps_ns = drive.stamps(4, rate_hz=10)
    frames, _ = read(variant(drive.records(stamps_ns)))

    assert stamps_of(frames) == stamps_ns.tolist()
    for frame, row in zip(frames, stamps_ns, strict=True):
        for ours, expected in zip(frame.exposures, drive.frame(row).exposures, strict=True):
            mounts = ours.camera.base_from_camera, expected.camera.base_from_camera
            np.testing.assert_allclose(*mounts, atol=1e-9)
            np.testing.assert_allclose(ours.odom_from_base, expected.odom_from_base, 0, 1e-3)
            np.testing.assert_array_equal(ours.image(), expected.image())
            assert ours.camera.calibration == drive.CALIBRATION


@pytest.mark.parametrize(("rate_hz", "stagger"), [(12, 1), (30, 0), (30, 0.2)])
@pytest.mark.parametrize("camera", range(6))
def test_a_lost_image_costs_its_frame_and_mixes_none(read, rate_hz, stagger, camera):
    stamps_ns = drive.stamps(8, rate_hz) - (drive.STAGGER_NS * (1 - stagger)).astype(int)
    lost = (f"/cam_{camera}/image", stamps_ns[3, camera])
    records = [r for r in drive.records(stamps_ns) if (r.topic[:12], r.logged_ns) != lost]

    frames, health = read(records)

    assert stamps_of(frames) == np.delete(stamps_ns, 3, axis=0).tolist()
    assert sum(camera.unmatched for camera in health.cameras.values()) == 5


def test_frames_go_on_after_time_goes_back(read):
    stamps_ns = drive.stamps(30, rate_hz=2)
    once = drive.records(stamps_ns)
    again = [replace(record, logged_ns=record.logged_ns + 10**11) for record in once]

    frames, _ = read(once + again)

    # The first pose of the second run comes before the image that shows the jump.
    assert stamps_of(frames) == [*stamps_ns.tolist(), *stamps_ns[1:].tolist()]


def test_poses_are_never_extrapolated(read):
    stamps_ns = drive.stamps(8)
    records = drive.without(drive.records(stamps_ns), "/odom")
    records = [r for r in records if r.topic != "/tf" or r.logged_ns < stamps_ns[3, 0]]

    frames, health = read(records)

    assert stamps_of(frames) == stamps_ns[:3].tolist()
    assert health.frames["dropped"] == 5
    assert "No pose of base_link in odom" in health.last_drop


def test_settings_choose_cameras_and_frames(read):
    records = drive.records(drive.stamps(1))
    records.insert(0, drive.tf("/tf_static", drive.START_NS, ("map", "odom", np.eye(4))))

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
