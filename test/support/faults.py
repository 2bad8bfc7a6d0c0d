"""Faults and timings of real rigs, for `InputPipeline` on replay's adapters or on the node's.

Each check takes `adapters()`, which makes new ones, and raises if the pipeline does wrong.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np

from fiery_ros import FrameError, Settings
from fiery_ros import message_fields as fields
from fiery_ros.diagnostics.health import Health, Level
from fiery_ros.inputs import topics
from fiery_ros.inputs.pipeline import InputPipeline
from fiery_ros.prediction.history import Entry, History
from support import drive

# What a window reaches back, with its tolerance.
HISTORY_S = 1.3


@dataclass
class Sent:
    arrives_s: float
    stamp_ns: int
    camera: int | None  # None for a pose
    moment: int


@dataclass
class Got:
    at_s: float
    moments: dict[int, int]  # By camera
    has_history: bool
    span_s: float


def send(cameras, rate_hz, seconds):
    """Staggered as far as the rate leaves frames apart."""
    stagger_ns = np.resize(drive.STAGGER_NS, cameras) * (1 if rate_hz <= 15 else 0.2)
    poses = (
        Sent(i / 50, drive.START_NS + i * 20_000_000, None, 0) for i in range(int(50 * seconds) + 9)
    )
    images = (
        Sent(
            (ns := int(moment * 1e9 / rate_hz + delay_ns)) / 1e9 + 0.03,
            drive.START_NS + ns,
            c,
            moment,
        )
        for moment in range(1, int(rate_hz * seconds))
        for c, delay_ns in enumerate(stagger_ns)
    )
    return [*poses, *images]


def take(adapters, cameras, sent, wall_s=None):
    """The frames that come out, the health at each arrival, and the health at the end.

    With `wall_s`, arrivals are in simulated time, and that function gives the wall's for them.
    """
    tools, now_s, got, reports = adapters(), 0.0, [], []
    health = Health(lambda: wall_s(now_s), lambda: now_s) if wall_s else Health(lambda: now_s)
    history, new = History(3, 0.5), tools.new
    health.loaded("none")
    pipeline = InputPipeline(Settings(), tools, health)
    pipeline.use(
        topics.Rig(tuple(topics.CameraTopics(f"/{c}/image", "/info") for c in range(cameras)))
    )
    pipeline.take("/info", new("sensor_msgs/CameraInfo", width=1, height=1, k=np.eye(3).ravel()))
    mount = "base_link", "camera", drive.CAMERAS[0].base_from_camera
    pipeline.take("/tf_static", fields.transforms(new, 0, [mount]))

    for one in sorted(sent, key=lambda one: one.arrives_s):
        now_s = one.arrives_s
        if one.camera is None:
            link = "odom", "base_link", drive.odom_from_base(one.stamp_ns)
            frames = pipeline.take("/tf", fields.transforms(new, one.stamp_ns, [link]))
        else:
            image = partial(new, "sensor_msgs/Image", height=1, width=1, step=3, encoding="rgb8")
            pixel = np.array([one.camera, *divmod(one.moment, 256)], np.uint8)
            header = fields.header(new, one.stamp_ns, "camera")
            frames = pipeline.take(f"/{one.camera}/image", image(header=header, data=pixel))
        for frame in frames:
            shown = [exposure.image()[0, 0].tolist() for exposure in frame.exposures]
            try:
                window = history.add(Entry(frame.stamp_ns, (), frame.odom_from_base, frame))
            except FrameError as error:
                health.dropped(str(error))
                continue
            health.added(window is not None)
            if window:
                health.predicted(SimpleNamespace(compute_s=0, treatments={}))
            moments = {c: 256 * high + low for c, high, low in shown}
            span_s = (frame.stamp_ns - min(e.stamp_ns for e in frame.exposures)) / 1e9
            got.append(Got(now_s, moments, bool(window), span_s))
        if one.camera is None:
            reports.append((now_s, health.report()))
    assert all(len({*frame.moments.values()}) == 1 for frame in got), "A frame mixes two moments."
    return got, reports, health


def chaos(adapters, seed):
    """From 1.5 to 4.5 s, messages are lost, doubled, delayed and reordered, and time goes back."""
    rng = np.random.default_rng(seed)
    cameras, rate_hz = int(rng.choice([1, 2, 3, 6, 6, 12])), int(rng.choice([2, 10, 12, 15, 30]))
    loss, doubling, delaying = rng.choice([0, 0.05, 0.4], 3)
    dead = rng.random(cameras) < rng.choice([0, 0.4])
    back_at_s, back_ns = rng.uniform(2, 4), int(rng.choice([0, 1.5e9, 60e9]))
    sent = []
    for one in send(cameras, rate_hz, 7.5):
        taken_s = one.arrives_s if one.camera is None else one.moment / rate_hz
        one.stamp_ns -= back_ns if taken_s > back_at_s else 0
        if not 1.5 < one.arrives_s < 4.5:
            sent.append(one)
        elif rng.random() > loss and (one.camera is None or not dead[one.camera]):
            for _ in range(1 + (rng.random() < doubling)):
                delay_s = rng.exponential(0.15) * (rng.random() < delaying)
                sent.append(replace(one, arrives_s=min(one.arrives_s + delay_s, 4.5)))

    got, reports, _ = take(adapters, cameras, sent)

    calm = [frame for frame in got if frame.at_s > 4.5 + HISTORY_S + 1 / rate_hz]
    moments = [min(frame.moments.values()) for frame in calm]
    assert moments == [*range(moments[0], int(7.5 * rate_hz))]
    assert calm[0].at_s < 4.6 + HISTORY_S + 2 / rate_hz
    assert all(frame.has_history and len(frame.moments) == cameras for frame in calm)
    assert next(r for at_s, r in reports if at_s > 7)[-1].level < Level.ERROR


def _dies(one):
    return None


def _freezes(one):
    return replace(one, stamp_ns=drive.START_NS + 10**9)


def _shifted(by_s):
    return lambda one: replace(one, stamp_ns=one.stamp_ns + int(by_s * 1e9))


CAMERA_FAULTS = {
    "is silent": _dies,
    "repeats one stamp": _freezes,
    "has gone back in time": _shifted(-1000),
    "s off the others": _shifted(1000),
}


def camera_fails(adapters, words, broken=(5,), rate_hz=12, from_s=2):
    """Until 4 s. The rest go on within half a second, and diagnostics name it within one."""
    sent = [
        CAMERA_FAULTS[words](one)
        if one.camera in broken and from_s <= one.moment / rate_hz < 4
        else one
        for one in send(6, rate_hz, 6)
    ]

    got, reports, health = take(adapters, 6, [*filter(None, sent)])

    assert max(b.at_s - a.at_s for a, b in pairwise(got)) <= 0.5 + 1 / rate_hz + 0.01
    assert [min(frame.moments.values()) for frame in got] == [*range(1, 6 * rate_hz)]
    for frame in got:
        moment_s = min(frame.moments.values()) / rate_hz
        lacking = {*range(6)} - frame.moments.keys()
        assert lacking == {*broken} if from_s <= moment_s < 4 else lacking <= {*broken}
        assert not lacking or from_s <= moment_s <= 4
    report = next(report for at_s, report in reports if at_s >= max(from_s, 1 / rate_hz) + 1)
    assert [status.level == Level.ERROR for status in report[:6]] == [c in broken for c in range(6)]
    assert words in report[broken[0]].message
    assert report[-1].level == Level.WARN
    assert f"/{broken[0]}/image" in report[-1].message
    assert reports[-20][1][-1].message == "Predicting."
    assert health.frames["dropped"] == health.frames["incomplete"] == 0


def _assert_whole(got, cameras, moments):
    assert [frame.moments for frame in got] == [dict.fromkeys(range(cameras), m) for m in moments]


def seven_cameras_staggered_over_83_ms(adapters):
    sent = send(0, 5, 5)
    for moment, (camera, delay_ms) in product(range(1, 25), enumerate([0, 17, 33, 50, 50, 67, 83])):
        ms = 200 * moment + delay_ms
        sent.append(Sent(ms / 1000, drive.START_NS + ms * 10**6, camera, moment))

    got, reports, _ = take(adapters, 7, sent)

    _assert_whole(got, 7, range(1, 25))
    assert {report[-1].message for at_s, report in reports if at_s > 1.5} == {"Predicting."}


def free_running_cameras(adapters):
    """Their phases drift past each other several times."""
    rng, sent = np.random.default_rng(0), send(0, 10, 40)
    for camera, rate_hz in enumerate([9.95, 9.98, 10, 10.01, 10.03, 10.06]):
        for time_s in np.arange(rng.uniform(0.1, 0.2), 40, 1 / rate_hz):
            stamp_ns = drive.START_NS + int((time_s + rng.uniform(-0.002, 0.002)) * 1e9)
            sent.append(Sent(time_s + rng.uniform(0.01, 0.04), stamp_ns, camera, 0))

    got, _, health = take(adapters, 6, sent)

    assert health.frames["predicted"] >= 385  # The slowest has 397 images, and 9 fill the history.
    assert {len(frame.moments) for frame in got[1:]} == {6}
    assert max(frame.span_s for frame in got) < 0.1
    assert max(b.at_s - a.at_s for a, b in pairwise(got[2:])) < 0.22


def triggers_that_arrive_in_any_order(adapters):
    rng = np.random.default_rng(0)
    for rate_hz in 2, 2.5, 3, 5:
        sent = send(6, rate_hz, 10)
        for one in sent:
            if one.camera is not None:
                one.arrives_s = (one.moment + rng.uniform(0.25, 1.2)) / rate_hz

        got, _, health = take(adapters, 6, sent)

        _assert_whole(got, 6, range(1, int(10 * rate_hz)))
        assert health.frames["without_history"] <= max(rate_hz, 2)


def one_camera_that_slows_to_1_hz(adapters):
    for slow, from_moment in (0, 0), (5, 0), (0, 20), (5, 20):
        sent = send(6, 10, 9)
        sent = [s for s in sent if s.camera != slow or s.moment < from_moment or not s.moment % 10]

        got, reports, _ = take(adapters, 6, sent)

        assert [frame.moments[2] for frame in got] == [*range(1, 90)]
        settled = [frame for frame in got if frame.moments[2] > 52]
        assert all((slow in frame.moments) == (not frame.moments[2] % 10) for frame in settled)
        assert max(b.at_s - a.at_s for a, b in pairwise(settled)) < 0.15
        messages = {report[-1].message for at_s, report in reports if at_s > 5.3}
        assert any(f"/{slow}/image sends at only 1.0 Hz" in message for message in messages)
        assert not any("silent" in message for message in messages)


def a_bag_at_a_tenth_of_its_speed_and_paused(adapters):
    got, reports, _ = take(
        adapters, 6, send(6, 5, 4), lambda time_s: 10 * time_s + 60 * (time_s > 2)
    )

    _assert_whole(got, 6, range(1, 20))
    assert all(status.level < Level.ERROR for _, report in reports for status in report)
    assert {report[-1].message for at_s, report in reports if at_s > 1.5} == {"Predicting."}


TIMING = [
    seven_cameras_staggered_over_83_ms,
    free_running_cameras,
    triggers_that_arrive_in_any_order,
    one_camera_that_slows_to_1_hz,
    a_bag_at_a_tenth_of_its_speed_and_paused,
]
