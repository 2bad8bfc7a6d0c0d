"""Cameras and clocks that fail, as the live node meets them. test/ros repeats it on ROS 2's own."""

import numpy as np
import pytest

from fiery_ros.bags.transforms import TransformTree
from fiery_ros.bags.typestore import new
from fiery_ros.diagnostics.health import Level
from fiery_ros.inputs.images import unpack_pixels
from fiery_ros.inputs.pipeline import RosAdapters
from support import drive, faults


def adapters():
    return RosAdapters(new, TransformTree(), unpack_pixels)


@pytest.mark.parametrize("seed", [*range(30), 32, 167, 215, 276])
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


@pytest.mark.parametrize("from_moment", [0, 7])
def test_a_camera_that_shifts_against_the_others_stays_in_their_frames(from_moment):
    sent = faults.send(6, 2, 15)
    for one in sent:
        if one.camera == 2 and one.moment >= from_moment:
            one.arrives_s, one.stamp_ns = one.arrives_s + 0.191, one.stamp_ns + 191_000_000

    got, *_ = faults.take(adapters, 6, sent)

    assert [len(frame.moments) for frame in got] == [6] * 29


@pytest.mark.parametrize("check", faults.TIMING, ids=lambda check: check.__name__)
def test_timing(check):
    check(adapters)


def test_frames_stay_whole_and_apart_on_the_uneven_ticks_of_nuscenes():
    """Its 12 Hz are intervals of 100, 100 and 50 ms, which leave 7 ms between two triggers."""
    sent = faults.send(6, 20, 8)
    sent = [one for one in sent if one.camera is None or one.moment % 5 in (0, 1, 3)]
    for one in sent:
        if one.camera is not None:
            one.stamp_ns = (
                drive.START_NS + one.moment * 50_000_000 + int(drive.STAGGER_NS[one.camera])
            )
            one.arrives_s = (one.stamp_ns - drive.START_NS) / 1e9

    got, _, health = faults.take(adapters, 6, sent)

    moments = sorted({one.moment for one in sent if one.moment >= 20})
    assert [frame.moments for frame in got[-len(moments) :]] == [
        dict.fromkeys(range(6), moment) for moment in moments
    ]
    assert not any(camera.lost for camera in health.cameras.values())


@pytest.mark.parametrize("rate_hz", [2, 15])
@pytest.mark.parametrize("first_camera", range(1, 6))
def test_input_that_starts_within_a_trigger_mixes_no_frames(rate_hz, first_camera):
    sent = faults.send(6, rate_hz, 3)
    sent = [one for one in sent if one.moment != 1 or one.camera >= first_camera]

    got, _, health = faults.take(adapters, 6, sent)

    assert len(got) + health.frames["incomplete"] == 3 * rate_hz - 1
    assert [len(frame.moments) for frame in got[-(3 * rate_hz - 2) :]] == [6] * (3 * rate_hz - 2)


def test_a_pause_of_all_input_costs_no_frame():
    sent = [one for one in faults.send(6, 10, 9) if not 30 <= one.moment < 60]

    got, _, health = faults.take(adapters, 6, sent)

    assert [frame.moments[5] for frame in got] == [*range(1, 30), *range(60, 90)]
    assert health.frames["incomplete"] == 0
    assert [camera.last_problem for camera in health.cameras.values()] == [""] * 6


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


@pytest.mark.parametrize("rate_hz", [2, 2.5, 3])
def test_jitter_at_a_low_rate_makes_no_camera_a_slow_one(rate_hz):
    rng, sent = np.random.default_rng(0), faults.send(6, rate_hz, 10)
    for one in sent:
        if one.camera is not None:
            one.stamp_ns += int(rng.uniform(-0.04, 0.04) / rate_hz * 1e9)

    got, _, health = faults.take(adapters, 6, sent)

    assert [len(frame.moments) for frame in got] == [6] * (int(10 * rate_hz) - 1)
    assert [camera.last_problem for camera in health.cameras.values()] == [""] * 6


@pytest.mark.parametrize("seed", [5, 13, 20])
def test_images_that_take_many_periods_to_arrive_stay_in_their_frames(seed):
    rng, sent = np.random.default_rng(seed), faults.send(8, 60, 2)
    delays_s, phases = rng.uniform(0, 0.2, 8), rng.permutation(np.linspace(0, 0.6, 8))
    for one in sent:
        if one.camera is not None:
            time_s = (one.moment + phases[one.camera]) / 60
            one.stamp_ns = drive.START_NS + int(time_s * 1e9)
            one.arrives_s = time_s + delays_s[one.camera]

    got, *_ = faults.take(adapters, 8, sent)

    assert [len(frame.moments) for frame in got] == [8] * 119
