import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from fiery_ros import FieryError, Settings
from fiery_ros.engines import load_engine, openvino
from fiery_ros.engines.cache import engine_folder
from fiery_ros.model.checkpoint import Checkpoint, load_checkpoint


def images(count):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (count, 3, 32, 64), dtype=torch.uint8, generator=generator)


@pytest.mark.parametrize("cameras", [1, 5, 12])
def test_one_engine_serves_any_number_of_cameras(tiny_path, tiny_engine, cameras):
    reference = load_engine(Settings(tiny_path, "torch", "fp32", "cpu"))

    ours, expected = (e.stages["encode"](images(cameras)) for e in (tiny_engine, reference))

    assert (ours - expected).norm() < 1e-3 * expected.norm()


def test_fp16_stays_near_fp32(tiny_path, tiny_engine):
    half = load_engine(Settings(tiny_path, "torch", "fp16", "cpu"))
    state = torch.rand(1, 64, 32, 32, generator=torch.Generator().manual_seed(0))

    ours, expected = (engine.forecast(state).offset for engine in (half, tiny_engine))

    assert 0 < (ours - expected).norm() < 0.03 * (expected - expected.mean((2, 3), True)).norm()


def test_the_cpu_default_is_openvino_in_bf16_where_the_cpu_has_it(tiny_path, tiny_engine):
    engine = load_engine(Settings(tiny_path, device="cpu"))

    precision = "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
    assert (engine.backend, engine.precision) == ("openvino", precision)


def test_the_cache_goes_by_content(tiny_path, tiny_engine, tmp_path, monkeypatch):
    checkpoint = load_checkpoint(tiny_path)
    folder = engine_folder(checkpoint, "openvino", "1")
    assert engine_folder(replace(checkpoint, sha256="other"), "openvino", "1") != folder
    assert engine_folder(checkpoint, "openvino", "2") != folder

    monkeypatch.setattr(Checkpoint, "network", lambda _: pytest.fail("built again"))
    load_engine(Settings(shutil.copy(tiny_path, tmp_path / "renamed.ckpt"), "openvino"))


def test_a_cut_off_engine_is_built_again(tiny_path, tiny_engine):
    folder = engine_folder(load_checkpoint(tiny_path), "openvino", openvino.ov.__version__)
    weights = shutil.move(folder / "encode.bin", folder / "in use")
    (folder / "encode.bin").write_bytes(weights.read_bytes()[:100_000])

    rebuilt = load_engine(Settings(tiny_path, "openvino", "fp32"))

    assert rebuilt.stages["encode"](images(1)).equal(tiny_engine.stages["encode"](images(1)))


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
    ],
)
def test_an_unusable_device_is_named(tiny_path, choice, cause):
    with pytest.raises(FieryError, match=cause):
        load_engine(Settings(tiny_path, **choice))
