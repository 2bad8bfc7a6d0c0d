"""The rolling history gives what each window gives from scratch."""

import csv
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pytest

from fiery_ros import Frame, FrameError, Predictor
from fiery_ros.geometry import planar_pose
from fiery_ros.planning.shoot import score_paths
from support import drive, planted
from support.outputs import NUSCENES, needs_nuscenes

MS = 10**6
TICK_NS = 50 * MS


def nuscenes_stamps(rate_hz):
    """Keyframes at 2 Hz. Faster rates put their stagger and jitter on the lidar's 20 Hz ticks."""
    with (NUSCENES / "mini_keyframe_stamps.csv").open() as file:
        rows = [row[1:7] for row in csv.reader(file) if row[0] == "scene-0061"]
    stamps_ns = np.array(rows, np.int64) * 1000
    stamps_ns -= stamps_ns[0, 0]
    if rate_hz == 2:
        return drive.START_NS + stamps_ns
    within_tick_ns = stamps_ns - np.rint(stamps_ns[:, :1] / TICK_NS).astype(np.int64) * TICK_NS
    ticks = np.arange(len(rows)) * 20 // rate_hz
    return drive.START_NS + ticks[:, None] * TICK_NS + within_tick_ns


def seeded_stamps(rate_hz):
    jitter_ns = np.random.default_rng(rate_hz).uniform(-0.1, 0.1, (39, 1)) * 1e9 / rate_hz
    return drive.stamps(39, rate_hz) + jitter_ns.astype(np.int64)


def window_of(frames):
    """By brute force: the length nearest to 1 s, the shorter of two, and then the most even.

    In whole nanoseconds, since stamps on a clock's ticks make exact ties.
    """
    *earlier, newest = frames

    def misses_ns(pair):
        gaps_ns = np.diff([frame.stamp_ns for frame in (*pair, newest)])
        unevenness_ns = abs(gaps_ns[0] - gaps_ns[1] + 20 * MS)
        return (
            abs(gaps_ns.sum() - 1000 * MS),
            gaps_ns.sum(),
            unevenness_ns,
            abs(gaps_ns - 500 * MS).max(),
        )

    pairs = [pair for pair in combinations(earlier, 2) if misses_ns(pair)[-1] <= 250 * MS]
    best = min(pairs, key=misses_ns, default=None)
    if best and misses_ns(best)[0] <= max(150 * MS, 0.6 * (newest.stamp_ns - earlier[-1].stamp_ns)):
        return [*best, newest]
    return None


def from_scratch(engine, window):
    predictor = Predictor(engine=engine)
    return [predictor.predict(frame) for frame in window][-1]


def with_first(frame, **changes):
    return Frame([replace(frame.exposures[0], **changes), *frame.exposures[1:]])


@pytest.mark.parametrize("skipping", ["none", "lost", "too slow"])
@pytest.mark.parametrize("rate_hz", [2, 12, 20])
@pytest.mark.parametrize(
    "stamps", [seeded_stamps, pytest.param(nuscenes_stamps, marks=needs_nuscenes)]
)
def test_streaming_equals_scratch(tiny_engine, stamps, rate_hz, skipping):
    rows = [row for i, row in enumerate(stamps(rate_hz)) if skipping != "lost" or i % 5 != 3]
    frames, reads = [drive.frame(row) for row in rows], Counter()

    def counted(index):
        reads[index] += 1
        return frames[index].exposures[0].image()

    predictor, predictions, needed = Predictor(engine=tiny_engine), [], set()
    for index, frame in enumerate(frames):
        window = predictor.add(with_first(frame, image=partial(counted, index)))
        expected_window = window_of(frames[: index + 1])
        assert (window is None) == (expected_window is None)
        if window and (skipping != "too slow" or index % 4 == 0):
            ours, expected = predictor.forecast(window), from_scratch(tiny_engine, expected_window)
            np.testing.assert_array_equal(ours.probability, expected.probability)
            np.testing.assert_array_equal(ours.flow_mps, expected.flow_mps)
            # The tracks' numbers alone tell of earlier predictions.
            pairs = {*zip(ours.instance_ids.flat, expected.instance_ids.flat, strict=True)}
            assert len(pairs) == len(dict(pairs)) == len({theirs for _, theirs in pairs})
            predictions.append(ours)
            needed |= {*map(frames.index, expected_window)}

    assert len(predictions) >= 4
    assert reads == Counter(needed)


@pytest.mark.parametrize(("rate_hz", "step_s"), [(2, 0.5), (2.5, 0.4)])
def test_paths_are_scored_at_the_true_times(rate_hz, step_s):
    prediction = from_scratch(planted.engine(), [*map(drive.frame, drive.stamps(3, rate_hz))])
    (vehicle,) = prediction.vehicles
    waiting = [[(*vehicle.path_m[-1][:2], 0)] * 2]
    speck_m = [(-0.1, -0.1), (0.1, -0.1), (0.1, 0.1), (-0.1, 0.1)]

    scores = score_paths(prediction, [0, 4 * step_s], waiting, speck_m)

    # The vehicle's front gets there after 2.83 steps, and the next check is at the third.
    assert scores.conflict_s == pytest.approx([3 * step_s])
    assert score_paths(prediction, [0, 9], waiting, speck_m).unknown_s == pytest.approx(
        [4 * step_s]
    )


def test_the_prediction_depends_on_each_past_frame(tiny_engine):
    frames = [drive.frame(row) for row in drive.stamps(3)]
    plain = from_scratch(tiny_engine, frames).probability
    for index in range(2):
        changed = [*frames]
        changed[index] = with_first(frames[index], image=drive.image(0))
        assert np.abs(from_scratch(tiny_engine, changed).probability - plain).max() > 1e-3


def test_the_history_forgets_what_no_window_can_reach(tiny_engine):
    predictor = Predictor(engine=tiny_engine)
    for row in drive.stamps(200, rate_hz=20):
        predictor.add(drive.frame(row))

    assert len(predictor._history._entries) == 21  # 1 s


@pytest.mark.parametrize("event", ["time goes back", "pose jumps", "frame changes", "reset"])
def test_a_break_clears_the_history(tiny_engine, event):
    predictor, frames = Predictor(engine=tiny_engine), [drive.frame(r) for r in drive.stamps(6)]
    before, after = frames[:3], frames[3:]
    if event == "time goes back":
        before, after = after, before
    elif event == "pose jumps":
        jump = planar_pose(100, 0)
        after = [
            Frame([replace(e, odom_from_base=jump @ e.odom_from_base) for e in frame.exposures])
            for frame in after
        ]
    elif event == "frame changes":
        after = [replace(frame, odom_frame="map") for frame in after]

    assert [bool(predictor.add(frame)) for frame in before] == [False, False, True]
    if event == "reset":
        predictor.reset()
    assert [bool(predictor.add(frame)) for frame in after] == [False, False, True]


def test_a_caller_may_reuse_its_arrays(tiny_engine):
    predictor, frames = Predictor(engine=tiny_engine), [drive.frame(r) for r in drive.stamps(3)]
    image, pose = np.empty((90, 160, 3), np.uint8), np.empty((4, 4))
    for frame in frames:
        image[:], pose[:] = frame.exposures[0].image(), frame.exposures[0].odom_from_base
        prediction = predictor.predict(with_first(frame, image=image, odom_from_base=pose))

    expected = from_scratch(tiny_engine, frames)
    np.testing.assert_array_equal(prediction.probability, expected.probability)


def test_a_bad_frame_is_named_and_never_used(tiny_engine):
    predictor = Predictor(engine=tiny_engine)
    frames = [drive.frame(row) for row in drive.stamps(17, rate_hz=10)]
    for frame in frames[:11]:
        predictor.add(frame)
    small = with_first(frames[11], image=lambda: np.zeros((12, 16, 3), np.uint8))
    with pytest.raises(FrameError, match="cam_0 is 16x12, but its calibration is for 160x90"):
        predictor.forecast(predictor.add(small))

    window = [predictor.add(frame) for frame in frames[12:]][-1]

    assert window[1].stamp_ns == frames[10].stamp_ns
    assert predictor.forecast(window).stamp_ns == frames[16].stamp_ns


@pytest.mark.parametrize("stage", ["lift", "forecast"])
def test_values_that_are_not_finite_never_get_out(tiny_engine, stage):
    broken = {stage: lambda *inputs: tiny_engine.stages[stage](*inputs) * np.nan}
    engine = replace(tiny_engine, stages=tiny_engine.stages | broken)

    with pytest.raises(FrameError, match="not finite"):
        from_scratch(engine, [drive.frame(row) for row in drive.stamps(3)])


@pytest.mark.parametrize("channel", range(7))
def test_one_head_that_is_not_finite_fails_the_frame(channel):
    engine = planted.engine()
    engine.stages["forecast"](None, None)[:, :, channel] = np.nan

    with pytest.raises(FrameError, match="not finite"):
        from_scratch(engine, [drive.frame(row) for row in drive.stamps(3)])


def test_a_pose_that_is_not_rigid_is_refused():
    with pytest.raises(FrameError, match="pose for cam_0 is not a finite, rigid"):
        with_first(drive.frame(drive.stamps(1)[0]), odom_from_base=np.full((4, 4), np.nan))
