import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from fiery_ros import FieryError, Settings
from fiery_ros.engines import load_engine, openvino
from fiery_ros.engines.accuracy import AccuracyCheck
from fiery_ros.engines.plan import plans_for
from fiery_ros.errors import EngineError
from fiery_ros.model.inference import inference_parts
from fiery_ros.model.stages import assemble
from support import drive

HAS_BF16 = torch.cpu._is_avx512_bf16_supported()


def test_one_engine_serves_any_number_of_cameras(tiny_path, tiny_engine):
    reference = load_engine(Settings(tiny_path, "torch", "fp32", "cpu"))
    for count in (1, 5, 12):
        rgb = np.random.default_rng(0).integers(0, 256, (count, 3, 32, 64), np.uint8)
        mounts = np.stack([drive.camera("", 31 * n + 2).base_from_camera for n in range(count)])
        inputs = torch.from_numpy(rgb), np.stack([drive.CALIBRATION.matrix] * count), mounts

        ours, expected = (engine.lift(*inputs) for engine in (tiny_engine, reference))

        assert (ours - expected).norm() < 1e-3 * expected.norm()


def test_fp16_stays_near_fp32(tiny_path, tiny_engine):
    half = load_engine(Settings(tiny_path, "torch", "fp16", "cpu"))
    state = torch.rand(1, 64, 32, 32, generator=torch.Generator().manual_seed(0))

    ours, expected = (engine.forecast(state).offset for engine in (half, tiny_engine))

    assert 0 < (ours - expected).norm() < 0.03 * (expected - expected.mean((2, 3), True)).norm()


def test_the_cpu_default_is_openvino_in_bf16_where_the_cpu_has_it(tiny_path):
    engine = load_engine(Settings(tiny_path, device="cpu"))

    assert (engine.backend, engine.precision) == ("openvino", "bf16" if HAS_BF16 else "fp32")
    assert not engine.passed_over


def test_no_batch_norm_is_left_to_overflow_in_fp16(tiny_path):
    (plan,) = plans_for(Settings(tiny_path, "torch", "fp16", "cpu"))

    parts = torch.nn.ModuleDict(inference_parts(plan.checkpoint, "fp16", plan.device))

    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in parts.modules())
    assert {weight.dtype for weight in parts.parameters()} == {torch.float16}


@pytest.fixture(scope="module")
def accuracy(tiny_path):
    return AccuracyCheck(*plans_for(Settings(tiny_path, "openvino", "fp32")))


FAULTS = {
    "not finite": lambda output: output * np.nan,
    "transposed": lambda output: output.flip(-1),
    "slightly off": lambda output: output * 1.05,
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["lift", "fuse", "present", "forecast"])
def test_the_accuracy_check_names_a_wrong_stage(accuracy, tiny_engine, name, fault):
    stages = tiny_engine.stages

    with pytest.raises(EngineError, match=f"stage {name} differs .* the limit is 0.01"):
        accuracy.check(stages | {name: lambda *inputs: FAULTS[fault](stages[name](*inputs))})


def test_the_accuracy_check_sees_a_small_head_beside_a_large_one(tiny_path):
    (plan,) = plans_for(Settings(tiny_path, "torch", "fp32", "cpu"))
    key = "decoder.instance_future_head.3.weight"
    tensors = {
        k: v * (1e-4 if k.startswith(key[:-6]) else 1) for k, v in plan.checkpoint.tensors.items()
    }
    plan = replace(plan, checkpoint=replace(plan.checkpoint, tensors=tensors))
    wrong = replace(plan.checkpoint, tensors=tensors | {key: -tensors[key]})

    with pytest.raises(EngineError, match="stage forecast"):
        AccuracyCheck(plan).check(
            assemble(inference_parts(wrong, "fp32", plan.device), wrong.config)
        )


@pytest.fixture
def wrong_openvino(tiny_engine, monkeypatch, tmp_path):
    """It builds at once, and forecasts zeros. Returns the plans that were built."""
    built, forecast = [], tiny_engine.stages["forecast"]
    stages = tiny_engine.stages | {"forecast": lambda *inputs: 0 * forecast(*inputs)}
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(openvino, "build", lambda plan, folder: built.append(plan))
    monkeypatch.setattr(openvino, "load", lambda plan, folder: stages)
    return built


def test_auto_moves_on_from_a_wrong_engine_and_says_why(
    tiny_path, wrong_openvino, caplog, tmp_path
):
    settings = Settings(tiny_path, precision="fp32", device="cpu")

    engine = load_engine(settings)

    assert engine.backend == "torch"
    (reason,) = engine.passed_over
    assert reason.startswith("openvino in fp32 on cpu failed: its stage forecast differs")
    assert reason in caplog.text
    assert not [path for path in (tmp_path / "fiery_ros/engines").iterdir() if path.is_dir()]

    assert "stage forecast differs" in load_engine(settings).passed_over[0]
    assert len(wrong_openvino) == 1
    load_engine(settings, retry=True)
    assert len(wrong_openvino) == 2


def test_a_wrong_engine_that_was_named_is_an_error_each_time(tiny_path, wrong_openvino):
    for _ in range(2):
        with pytest.raises(FieryError, match=r"openvino in \w+ on cpu failed: its stage forecast"):
            load_engine(Settings(tiny_path, "openvino"))

    assert len(wrong_openvino) == 2


def test_building_and_running_loads_no_telemetry_and_opens_no_socket(case_path, tmp_path):
    program = f"""
import sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "urllib.Request"):
        attempts.append(event)
        raise OSError("no network")
sys.addaudithook(refuse)
from fiery_ros import Predictor, Settings
Predictor(Settings({case_path("static_lss")!r}, "openvino"))
assert not attempts, attempts
assert not [name for name, module in sys.modules.items() if module and "openvino_tel" in name]
"""
    # OpenVINO keeps quiet by itself where CI is set.
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment = {k: v for k, v in os.environ.items() if k != "CI"} | home

    subprocess.run([sys.executable, "-c", program], env=environment, check=True)

    assert not (tmp_path / "intel").exists()


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"device": "cuda:99"}, "'cuda:99' is not usable"),
        ({"device": "meta"}, "'meta' is not usable"),
        ({"device": "gpu"}, "'gpu' is not usable"),
        ({"device": "cuda", "backend": "openvino"}, "use backend torch"),
        ({"device": "cpu", "backend": "tensorrt"}, "tensorrt needs an NVIDIA GPU"),
    ],
)
def test_an_unusable_device_is_named(tiny_path, choice, cause):
    with pytest.raises(FieryError, match=cause):
        load_engine(Settings(tiny_path, **choice))
