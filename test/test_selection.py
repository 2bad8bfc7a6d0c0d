"""Which image topics are cameras, and where their lenses are."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fiery_ros import FieryError, Settings
from fiery_ros import message_fields as fields
from fiery_ros.bags.typestore import new
from fiery_ros.cli.main import main
from fiery_ros.geometry import make_pose, planar_pose
from fiery_ros.inputs import topics
from fiery_ros.sim.rig import load_rig
from support import drive, outputs, planted, recorded, variants

STAMPS_NS = drive.stamps(4, rate_hz=10)
RING = [f"/cam_{index}/image_raw{'/compressed' * (index % 2)}" for index in range(6)]


@pytest.fixture
def records():
    return recorded.records(STAMPS_NS)


@pytest.fixture(params=["replay", "live"])
def read(request, tmp_path):
    if request.param == "live":
        return lambda records, **settings: recorded.live_frames(records, **settings)[0]
    return lambda records, **settings: recorded.frames(tmp_path, records, **settings)


def names_in(frames):
    (names,) = {tuple(e.camera.name for e in frame.exposures) for frame in frames}
    assert [frame.stamp_ns for frame in frames] == STAMPS_NS.max(1).tolist()
    return [*names]


@pytest.mark.parametrize(
    "variant", [variants.one_lens_under_twenty_names, variants.images_of_other_sensors]
)
def test_only_the_ring_is_used_and_the_other_images_are_no_longer_wanted(records, variant):
    frames, pipeline = recorded.live_frames(variant(records))

    assert names_in(frames) == RING
    assert [topic for topic in pipeline.topics if "image" in topic] == RING
    assert len(pipeline.topics) == 15


def test_each_unused_topic_has_its_reason_in_inspect_the_summary_and_the_diagnostics(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("fiery_ros.prediction.predictor.load_engine", lambda _: planted.engine())
    records = variants.images_of_other_sensors(recorded.records(drive.stamps(3)))
    records = variants.with_copy(variants.with_copy(records, "/h"), "/thermal", frame="none")
    bag, out = str(recorded.write_bag(tmp_path / "bag", records)), tmp_path / "out"

    assert main(["inspect", bag]) == 0
    inspected = capsys.readouterr().out
    assert main(["replay", bag, "--out", str(out)]) == 0

    reasons = json.loads((out / "summary.json").read_text())["unused_reasons"]
    words = ["grey", "outside", "outside", "outside", "in the world", "panorama", "depth", "/cam_0"]
    for name, word in [*zip("abcdefgh", words, strict=True), ("thermal", "in its name")]:
        assert word in reasons[f"/{name}/image_raw"]
    assert all(f"Not used: {topic} {reason}." in inspected for topic, reason in reasons.items())
    (status,) = (s for s in outputs.read(out)["/diagnostics"][-1].status if "unused" in s.name)
    assert {pair.key: pair.value for pair in status.values} == reasons


def test_the_best_image_of_a_lens_is_in_colour_and_rectified(read, records):
    for name in "image_mono", "image_rect":
        records = variants.with_copy(records, "/cam_0", variants.grey, name)

    frames = read(variants.with_copy(records, "/cam_0", name="image_rect_color"))

    assert names_in(frames) == ["/cam_0/image_rect_color", *RING[1:]]


def test_one_transport_of_an_image_is_wanted_and_a_devices_name_leaves_nothing_out():
    images = "/a/image", "/a/thumbnail", "/depth_camera/image", "/debug_car/front/image"
    types = dict.fromkeys(images, topics.IMAGE)
    types |= {f"{topic}/compressed": topics.COMPRESSED_IMAGE for topic in [*images, "/b/image"]}

    rig = topics.find_rig(types, Settings())

    assert {camera.image for camera in rig.cameras} == {
        "/b/image/compressed",
        images[0],
        *images[2:],
    }
    assert [*rig.unused] == ["/a/thumbnail"]


def test_a_grey_camera_with_a_view_of_its_own_is_used(read, records):
    records = recorded.without(variants.with_copy(records, "/a", variants.grey), "/cam_0/")

    assert names_in(read(records)) == ["/a/image_raw", *RING[1:]]


def test_a_buss_mirror_camera_is_no_chase_view(read, records):
    ahead = drive.CAMERAS[0].base_from_camera
    for frame, mount in ("a", planar_pose(9, 1.4, np.pi, 1)), ("b", planar_pose(7.5, 0, 0, 1)):
        records = variants.mounted(records, frame, mount @ ahead)
        records = variants.with_copy(records, f"/{frame}", frame=frame)

    assert names_in(read(records)) == ["/a/image_raw", "/b/image_raw", *RING]


def test_cameras_that_the_settings_name_are_all_used(read, records):
    named = [*RING, "/a/image_raw"]

    assert names_in(read(variants.with_copy(records, "/a", variants.grey), cameras=named)) == named


def test_more_lenses_than_the_limit_are_refused(tmp_path, records):
    for index in range(11):
        mount = planar_pose(0, 0.1 + 0.1 * index) @ drive.CAMERAS[0].base_from_camera
        records = variants.mounted(records, f"c{index}", mount)
        records = variants.with_copy(records, f"/c{index}", frame=f"c{index}")

    with pytest.raises(FieryError, match="17 cameras, and the limit is 16"):
        recorded.frames(tmp_path, records)


@pytest.mark.parametrize("info_comes_last", [False, True])
@pytest.mark.parametrize(
    "variant",
    [
        variants.all_calibrations_on_one_topic_beside_the_images,
        variants.all_calibrations_on_one_topic_elsewhere,
    ],
)
def test_each_camera_gets_its_own_of_the_calibrations_on_one_topic(
    read, records, variant, info_comes_last
):
    for record in records:
        if "camera_info" in record.topic:
            record.message.k[0] += int(record.topic[5])
            record.logged_ns += info_comes_last

    frames = read(variant(sorted(records, key=lambda record: record.logged_ns)))

    assert [frame.stamp_ns for frame in frames[-3:]] == STAMPS_NS[1:].max(1).tolist()
    for frame in frames[-3:]:
        assert [e.camera.calibration.fx for e in frame.exposures] == [*range(100, 106)]


def mounts_in(frames):
    return {e.camera.name: e.camera.base_from_camera for e in frames[-1].exposures}


def right_of(mount, distance_m):
    return mount @ planar_pose(distance_m, 0)


def stereo(baseline_m, **more):
    return {"p": np.array([100, 0, 80, -100 * baseline_m, 0, 100, 45, 0, 0, 0, 1, 0.0]), **more}


@pytest.mark.parametrize("has_left_images", [True, False])
@pytest.mark.parametrize("frame", ["cam_0", "right"])
def test_a_stereo_pairs_right_camera_is_at_its_true_place(read, records, frame, has_left_images):
    """Whether it has the left one's frame, as CameraInfo asks, or its own."""
    true = right_of(drive.CAMERAS[0].base_from_camera, 0.3)
    records = variants.with_copy(records, "/right", name="image_rect", frame=frame, **stereo(0.3))
    records = records if has_left_images else recorded.without(records, "/cam_0/")

    mounts = mounts_in(read(variants.mounted(records, "right", true)))

    assert len(mounts) == 6 + has_left_images
    np.testing.assert_allclose(mounts["/right/image_rect"], true, atol=1e-9)


def test_a_raw_right_image_is_turned_as_its_rectification_says(read, records):
    turn = Rotation.from_euler("x", 2, degrees=True)
    records = variants.with_copy(records, "/right", **stereo(0.3, r=turn.as_matrix().ravel()))

    true = drive.CAMERAS[0].base_from_camera @ make_pose(turn, (0.3, 0, 0))
    np.testing.assert_allclose(mounts_in(read(records))["/right/image_raw"], true, atol=1e-9)


def test_two_cameras_with_own_frames_and_baselines_from_a_third_stay_in_place(read, records):
    """As KITTI's colour cameras."""
    ahead, baselines_m = planar_pose(0.7, 0) @ drive.CAMERAS[0].base_from_camera, (-0.06, 0.47)
    for name, baseline_m in zip("ab", baselines_m, strict=True):
        records = variants.with_copy(records, f"/{name}", frame=name, **stereo(baseline_m))
        records = variants.mounted(records, name, right_of(ahead, baseline_m))

    mounts = mounts_in(read(records))

    for name, baseline_m in zip("ab", baselines_m, strict=True):
        true = right_of(ahead, baseline_m)
        np.testing.assert_allclose(mounts[f"/{name}/image_raw"], true, atol=1e-9)


def read_with_mounts(read, records, mounts):
    links = [("base_link", f"cam_{index}", mount) for index, mount in enumerate(mounts)]
    absent = [f"/cam_{index}/" for index in range(len(mounts), 6)]
    rest = recorded.without(records, "/tf_static", *absent)
    return [*mounts_in(read([recorded.tf("/tf_static", drive.START_NS, *links), *rest])).values()]


@pytest.mark.parametrize("roll_deg", [90, -90, 180])
@pytest.mark.parametrize("has_x_forward", [True, False])
@pytest.mark.parametrize("turned", [[0], [2, 4], range(6)], ids=str)
def test_a_portrait_camera_looks_the_right_way(read, records, turned, has_x_forward, roll_deg):
    true = [mounted.camera().base_from_camera for mounted in load_rig("nuscenes")]
    given = [*true]
    for index in turned:
        true[index] = true[index] @ planar_pose(0, 0, np.radians(roll_deg))
        given[index] = true[index] @ (drive.BODY_FROM_OPTICAL.T if has_x_forward else np.eye(4))

    np.testing.assert_allclose(read_with_mounts(read, records, given), true, atol=1e-9)


@pytest.mark.parametrize(
    "rig",
    [
        [(1.5, 0.5, 0), (1.5, 0, 0), (1.5, -0.5, 0)],
        [(1.5, 0.3, 0), (1.5, -0.3, 0), (-1, 0, 180)],
        [(3, 0.9, 90), (3, -0.9, 0), (-1, -0.9, -90), (-1, 0.9, 180)],
        [
            (2, 0, 0),
            (1.3, 0.9, 60),
            (1.3, -0.9, -60),
            (2.5, 0.9, 140),
            (2.5, -0.9, -140),
            (-1, 0, 180),
        ],
        [(1.7, 0.5, 90)],
    ],
    ids=["in a row", "a pair", "at the corners", "looking back from the wings", "alone"],
)
def test_optical_frames_whose_x_points_outward_stay_optical(read, records, rig):
    true = [planar_pose(x, y, np.radians(yaw), 1.5) @ drive.BODY_FROM_OPTICAL for x, y, yaw in rig]

    np.testing.assert_allclose(read_with_mounts(read, records, true), true, atol=1e-9)


def test_a_driver_that_counts_in_its_infos_frame_id_keeps_its_camera(read, records):
    for count, record in enumerate(records):
        if record.topic == "/cam_0/camera_info":
            record.message.header = fields.header(new, record.logged_ns, str(count))

    assert names_in(read(records)) == RING


def test_inspect_gives_the_size_of_the_images_not_of_their_calibration(tmp_path, capsys, records):
    records = variants.with_copy(records, "/a", lambda bgr: (bgr[::2, ::2].copy(), "bgr8"))
    bag = recorded.write_bag(tmp_path / "bag", recorded.without(records, "/cam_0/"))

    assert main(["inspect", str(bag)]) == 0

    assert "/a/image_raw: 4 images, 0 lost, 10.0 Hz, 80x45," in capsys.readouterr().out
