"""A stream of frames through each GPU backend, beside the CPU."""

import signal
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fiery_ros import Frame, FrameError, Predictor, Settings
from fiery_ros.engines import load_engine
from parity import cases
from support import drive, gpu, oracle, pretend_gpu, pretend_tensorrt


@pytest.fixture(scope="module")
def cpu_engine(tiny_path):
    return load_engine(Settings(tiny_path, "torch", "fp32", "cpu"))


def as_jpegs(frame):
    def jpeg(exposure):
        return cv2.imencode(".jpg", exposure.image()[..., ::-1])[1].tobytes()

    return Frame([replace(exposure, image=jpeg(exposure)) for exposure in frame.exposures])


def received(predictor, frame):
    def image(e):
        return predictor.receive(e.camera.name, e.camera.calibration, e.image)

    return Frame([replace(exposure, image=image(exposure)) for exposure in frame.exposures])


@gpu.needs_real
@pytest.mark.parametrize("backend", gpu.BACKENDS)
@pytest.mark.parametrize("name", cases.NAMES)
def test_matches_the_authors(case_path, name, backend, record_property):
    errors = oracle.errors(load_engine(Settings(case_path(name), backend)), name)

    record_property("error", np.max([*errors.values()]))
    record_property("limit", oracle.LIMITS["fp16"])
    assert all(error <= oracle.LIMITS["fp16"] for error in errors.values()), errors


def test_a_stream_equals_the_cpus_as_cameras_come_and_go(cpu_engine, gpu_engine):
    # Off the grid. Seeded weights see vehicles all over, and rounding decides which is the ego.
    settings = Settings(ego_footprint="[[20, 20], [21, 20], [20, 21]]")
    on_gpu, on_cpu = (Predictor(settings, engine=engine) for engine in (gpu_engine, cpu_engine))
    ring = [drive.camera(f"cam_{index}", 47 * index + 3) for index in range(8)]
    pairs = []
    for row, count in zip(drive.stamps(6), [6, 6, 6, 5, 8, 1], strict=True):
        frame = drive.frame(np.resize(row, count), ring)
        pairs.append((on_gpu.predict(received(on_gpu, frame)), on_cpu.predict(frame)))

    # Only now, so that a result which a later frame overwrote would show.
    for ours, expected in pairs[2:]:
        known = (ours.probability >= 0) & (expected.probability >= 0)
        assert np.abs(ours.probability - expected.probability)[known].mean() < 0.005
        assert ((ours.probability < 0) == (expected.probability < 0)).mean() > 0.98
        assert ((ours.instance_ids > 0) == (expected.instance_ids > 0)).mean() > 0.98
        assert ours.flow_mps.shape == expected.flow_mps.shape


@pytest.mark.parametrize("batch", [2, 3])
def test_several_futures_equal_the_cpus(cuda, cpu_engine, tiny_path, batch):
    engine = load_engine(Settings(tiny_path, "torch", "fp32", samples=batch))
    predictors = (Predictor(Settings(samples=3), engine=e) for e in (engine, cpu_engine))

    ours, expected = (
        [p.predict(drive.frame(row)) for row in drive.stamps(3)][-1] for p in predictors
    )

    assert engine.device.type == "cuda"
    assert np.abs(ours.probability - expected.probability).mean() < 0.005
    assert ((ours.sampled_ids > 0) == (expected.sampled_ids > 0)).mean() > 0.98


@gpu.needs_pretend
@pytest.mark.parametrize("kind", [as_jpegs, lambda frame: frame], ids=["jpeg", "raw"])
def test_a_prediction_waits_for_the_gpu_once(gpu_engine, kind):
    predictor = Predictor(engine=gpu_engine)
    windows = [predictor.add(received(predictor, kind(drive.frame(r)))) for r in drive.stamps(3)]
    pretend_gpu.log.clear()

    predictor.forecast(windows[-1])

    events = [event for event, thread in pretend_gpu.log if thread == "MainThread"]
    assert [event for event in events if event != "upload"] == ["download"] == events[-1:]


def test_a_frame_that_is_not_finite_leaves_the_history(gpu_engine):
    factors = iter([1, 1, np.nan, 1, 1, 1])
    lift = gpu_engine.stages["lift"]
    stages = gpu_engine.stages | {"lift": lambda *inputs: lift(*inputs) * next(factors)}
    predictor = Predictor(engine=replace(gpu_engine, stages=stages))
    windows = [predictor.add(drive.frame(row)) for row in drive.stamps(3)]
    with pytest.raises(FrameError, match="not finite"):
        predictor.forecast(windows[-1])

    later = [predictor.predict(drive.frame(row)) for row in drive.stamps(6)[3:]]

    assert later[:2] == [None, None]
    assert np.isfinite(later[2].probability).all()


@gpu.needs_pretend
def test_auto_leaves_a_gpu_on_which_nothing_works_and_says_why(cuda, tiny_path, monkeypatch):
    def refuse(plan, folder):
        raise RuntimeError(f"no {plan.backend} here\nand more")

    monkeypatch.setattr("fiery_ros.engines.plan.find_spec", bool)
    for backend in ("tensorrt", "inductor"):
        monkeypatch.setattr(f"fiery_ros.engines.{backend}.identity", lambda plan: ("broken",))
        monkeypatch.setattr(f"fiery_ros.engines.{backend}.build", refuse)

    engine = load_engine(Settings(tiny_path))

    assert engine.device.type == "cpu"
    assert tuple(reason.split(" (")[0] for reason in engine.passed_over[:4]) == tuple(
        f"{backend} in {precision} on cuda:0 failed: no {backend} here"
        for precision in ("fp16", "fp32")
        for backend in ("tensorrt", "torch")
    )


@gpu.needs_pretend
def test_ctrl_c_ends_a_tensorrt_build_although_its_callbacks_swallow_errors(cuda, tiny_path):
    def build(stage, inputs):
        with suppress(BaseException):
            signal.raise_signal(signal.SIGINT)
        return b""

    with pretend_tensorrt.installed(rtx=True, build=build), pytest.raises(KeyboardInterrupt):
        load_engine(Settings(tiny_path, "tensorrt", "bf16"))
