"""Other drivers' habits, over real DDS."""

import sys
from pathlib import Path

import pytest

from fiery_ros.message_fields import stamp_ns_of
from fiery_ros.node import READY
from support import drive, recorded, variants, videos

pytestmark = pytest.mark.ros
STAMPS_NS = drive.stamps(6)


@pytest.fixture
def play(start, exchange, tmp_path):
    """Asserts that the later frames are predicted with six cameras, and gives the last statuses."""

    def run(records, *arguments, prefix=()):
        start(*prefix, sys.executable, Path(__file__).parent / "planted_node.py", 0).wait_for(READY)
        bag = recorded.write_bag(tmp_path / "bag", records)
        messages = exchange("--play", bag, "--until-ns", STAMPS_NS.max(), *arguments)
        assert [*map(stamp_ns_of, messages["/fiery/swept"])][-3:] == STAMPS_NS[3:].max(1).tolist()
        statuses = messages["/diagnostics"][-1].status
        values = {s.name[7:]: {pair.key: pair.value for pair in s.values} for s in statuses}
        cameras = [counts for name, counts in values.items() if name.startswith("camera")]
        assert [int(counts["frames_without"]) <= 1 for counts in cameras] == [True] * 6
        return values

    return run


def test_further_images_are_left_out_with_their_reasons(play):
    records = variants.images_of_other_sensors(recorded.records(STAMPS_NS))

    unused = play(variants.with_copy(records, "/h"))["unused topics"]

    assert {topic[1] for topic in unused if "image" in topic} == {*"abcdefgh"}
    assert unused["/h/image_raw"] == "shows the view of /cam_0/image_raw"


def test_one_topic_of_calibrations_with_no_size_and_poses_with_covariance(play):
    records = variants.calibrations_with_a_size_of_zero(recorded.records(STAMPS_NS))
    records = variants.all_calibrations_on_one_topic_elsewhere(records)

    play(variants.only_poses_with_covariance(variants.twelve_bits_in_sixteen(records)))


@pytest.mark.parametrize(("kind", "codec"), [("compressed", "h265"), ("foxglove", "h264")])
def test_video(play, kind, codec):
    play(videos.encoded(recorded.records(STAMPS_NS), kind, codec))


def test_video_whose_package_is_missing_is_named(play, workspace, tmp_path):
    (tmp_path / "foxglove_msgs.py").write_text("raise ImportError")
    without = "env", f"PYTHONPATH={tmp_path}:{workspace['PYTHONPATH']}"
    stranger = "--strangers", "/side/video:foxglove_msgs/CompressedVideo"

    unused = play(recorded.records(STAMPS_NS), *stranger, prefix=without)["unused topics"]

    assert "install the ROS 2 package foxglove_msgs" in unused["/side/video"]
