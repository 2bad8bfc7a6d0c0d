"""Cameras and clocks that fail, as the live node meets them. test/ros repeats it on ROS 2's own."""

import numpy as np
import pytest

from fiery_ros.bags.synchroniser import StampSynchroniser
from fiery_ros.bags.transforms import TransformTree
from fiery_ros.bags.typestore import new
from fiery_ros.messages.images import unpack_pixels
from fiery_ros.messages.intake import Toolkit
from fiery_ros.prediction.health import Level
from support import faults


def toolkit():
    return Toolkit(new, TransformTree(), StampSynchroniser, unpack_pixels)


@pytest.mark.parametrize("seed", [*range(30), 215, 276])
def test_chaos_mixes_no_moments_and_ends_in_predictions(seed):
    faults.chaos(toolkit, seed)


@pytest.mark.parametrize("words", faults.CAMERA_FAULTS)
@pytest.mark.parametrize("camera", [0, 5])
def test_the_rest_go_on_without_a_camera_and_take_it_back(words, camera):
    faults.camera_fails(toolkit, words, [camera])


@pytest.mark.parametrize(
    ("broken", "rate_hz", "from_s"),
    [
        ((2,), 2, 2),
        ((2,), 30, 2),
        ((1, 2, 3, 4), 12, 2),
        ((0, 1, 2, 3, 4), 15, 2),
        ((0,), 12, 0),
        ((5,), 10, 0),
    ],
)
def test_any_cameras_may_die_at_any_rate(broken, rate_hz, from_s):
    faults.camera_fails(toolkit, "is silent", broken, rate_hz, from_s)


def test_at_two_hertz_a_lost_image_costs_only_its_view():
    sent = [one for one in faults.send(6, 2, 4) if (one.camera, one.moment) != (3, 4)]

    got, *_ = faults.take(toolkit, 6, sent)

    assert [len(frame.moments) for frame in got] == [6, 6, 6, 5, 6, 6, 6]


def test_heavy_loss_still_gives_frames_and_is_counted_with_its_cure():
    rng, whole = np.random.default_rng(0), faults.send(6, 12, 8)
    sent = [one for one in whole if one.camera is None or one.moment < 9 or rng.random() < 0.7]

    got, reports, health = faults.take(toolkit, 6, sent)

    assert np.diff([frame.at_s for frame in got]).max() < 0.6
    assert sum(c.lost for c in health.cameras.values()) == pytest.approx(
        len(whole) - len(sent), rel=0.15
    )
    assert len(got) + health.frames["incomplete"] == pytest.approx(
        max(got[-1].moments.values()), rel=0.05
    )
    assert any("fastdds_large_images.xml" in report[-1].message for _, report in reports)


def test_cameras_of_different_rates_give_whole_frames_at_the_slowest():
    sent = [one for one in faults.send(3, 30, 3) if one.camera != 1 or one.moment % 3 == 0]

    got, *_ = faults.take(toolkit, 3, sent)

    assert [len(frame.moments) for frame in got] == [3] * 29


def test_when_all_images_stop_the_status_is_an_error_within_a_second():
    sent = [one for one in faults.send(6, 12, 4) if one.camera is None or one.arrives_s < 2]

    _, reports, _ = faults.take(toolkit, 6, sent)

    assert {report[-1].level for at_s, report in reports if at_s > 2.75} == {Level.ERROR}
