"""Faults of real rigs, for `InputPipeline` on any adapters: replay's, or ROS 2's own packages.

Each check takes `adapters()`, which makes a live adapters, and raises if the pipeline does wrong.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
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


def take(adapters, cameras, sent):
    """The frames that come out, the health at each arrival, and the health at the end."""
    tools, now_s, got, reports = adapters(), 0.0, [], []
    health, history, new = Health(lambda: now_s), History(3, 0.5), tools.new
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
                health.predicted(SimpleNamespace(compute_s=0))
            got.append(Got(now_s, {c: 256 * high + low for c, high, low in shown}, bool(window)))
        if one.camera is None:
            reports.append((now_s, health.report(pipeline.skew_problem)))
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
