"""Which image topics are cameras, and where their lenses are."""

import json

import numpy as np
import pytest

from fiery_ros import FieryError, Settings
from fiery_ros.cli.main import main
from fiery_ros.geometry import planar_pose
from fiery_ros.inputs import topics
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
