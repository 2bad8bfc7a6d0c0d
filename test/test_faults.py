"""Cameras and clocks that fail, as the live node meets them. test/ros repeats it on ROS 2's own."""

import numpy as np
import pytest

from fiery_ros.bags.synchroniser import StampSynchroniser
from fiery_ros.bags.transforms import TransformTree
from fiery_ros.bags.typestore import new
from fiery_ros.diagnostics.health import Level
from fiery_ros.inputs.images import unpack_pixels
from fiery_ros.inputs.pipeline import RosAdapters
from support import drive, faults


def adapters():
    return RosAdapters(new, TransformTree(), StampSynchroniser, unpack_pixels)


@pytest.mark.parametrize("seed", [*range(30), 215, 276])
def test_chaos_mixes_no_moments_and_ends_in_predictions(seed):
    faults.chaos(adapters, seed)


@pytest.mark.parametrize("words", faults.CAMERA_FAULTS)
@pytest.mark.parametrize("camera", [0, 5])
def test_the_rest_go_on_without_a_camera_and_take_it_back(words, camera):
    faults.camera_fails(adapters, words, [camera])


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
    faults.camera_fails(adapters, "is silent", broken, rate_hz, from_s)


def test_at_two_hertz_a_lost_image_costs_only_its_view():
    sent = [one for one in faults.send(6, 2, 4) if (one.camera, one.moment) != (3, 4)]

    got, *_ = faults.take(adapters, 6, sent)

    assert [len(frame.moments) for frame in got] == [6, 6, 6, 5, 6, 6, 6]


def test_heavy_loss_still_gives_frames_and_is_counted_with_its_cure():
    rng, whole = np.random.default_rng(0), faults.send(6, 12, 8)
    sent = [one for one in whole if one.camera is None or one.moment < 9 or rng.random() < 0.7]

    got, reports, health = faults.take(adapters, 6, sent)

    assert np.diff([frame.at_s for frame in got]).max() < 0.6
    assert sum(c.lost for c in health.cameras.values()) == pytest.approx(
        len(whole) - len(sent), rel=0.15
    )
    assert len(got) + health.frames["incomplete"] == pytest.approx(
        max(got[-1].moments.values()), rel=0.05
    )
    assert any("fastdds_large_images.xml" in report[-1].message for _, report in reports)


@pytest.mark.parametrize(
    ("rates_hz", "jitter_s", "least"),
    [
        ((12, 10, 30), 0, 58),
        ((10, 12), 0, 58),
        ((10, 30), 0, 58),
        ([30] * 6, 0.008, 175),
        ([10] * 6, 0.02, 58),
    ],
)
def test_mixed_rates_and_jitter_cost_no_view(rates_hz, jitter_s, least):
    rng, sent = np.random.default_rng(0), faults.send(0, 1, 6)
    for camera, rate_hz in enumerate(rates_hz):
        for time_s in np.arange(1, 6 * rate_hz) / rate_hz:
            time_s += rng.uniform(-jitter_s, jitter_s)
            sent.append(faults.Sent(time_s, drive.START_NS + int(time_s * 1e9), camera, 0))

    got, *_ = faults.take(adapters, len(rates_hz), sent)

    assert len(got) >= least
    assert {len(frame.moments) for frame in got} == {len(rates_hz)}


@pytest.mark.parametrize(
    ("from_moment", "words"), [(0, "span at least 207 ms"), (7, "/2/image is out of step")]
)
def test_a_camera_that_is_out_of_step_makes_no_frames_of_its_own(from_moment, words):
    sent = faults.send(6, 2, 15)
    for one in sent:
        if one.camera == 2 and one.moment >= from_moment:
            one.arrives_s, one.stamp_ns = one.arrives_s + 0.191, one.stamp_ns + 191_000_000

    got, reports, _ = faults.take(adapters, 6, sent)

    assert [len(frame.moments) for frame in got] == ([6] * 6 + [5] * 22 if from_moment else [])
    assert any(words in report[-1].message for at_s, report in reports if at_s > 13)


@pytest.mark.parametrize("cameras", [1, 6])
def test_one_frame_from_the_far_future_stalls_nothing(cameras):
    sent = faults.send(cameras, 10, 4)
    for one in sent:
        one.stamp_ns += 10**12 * (one.moment == 10)

    got, *_ = faults.take(adapters, cameras, sent)

    assert [frame.moments[0] for frame in got if frame.at_s > 1.5] == [*range(15, 40)]


def test_when_all_images_stop_the_status_is_an_error_within_a_second():
    sent = [one for one in faults.send(6, 12, 4) if one.camera is None or one.arrives_s < 2]

    _, reports, _ = faults.take(adapters, 6, sent)

    assert {report[-1].level for at_s, report in reports if at_s > 2.75} == {Level.ERROR}
