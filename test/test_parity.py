"""Every configuration, on every engine, against the authors' code."""

import numpy as np
import pytest
import torch

from fiery_ros import Settings
from fiery_ros.engines import load_engine
from fiery_ros.model.warp import align
from parity import cases

LIMITS = {"fp32": 0.01, "bf16": 0.15}
HEADS = "segmentation", "instance_center", "instance_offset", "instance_flow"
ENGINES = [(b, p) for b in ("torch", "openvino") for p in ("fp32", "bf16")]


def error(ours, expected):
    axes = (-2, -1) if expected.ndim > 1 else 0
    spread = expected - expected.mean(axes, keepdims=True)
    return np.linalg.norm(ours - expected) / np.linalg.norm(spread)


def run(engine):
    window = cases.inputs(engine.config.frames)
    names = "images", "intrinsics", "ego_from_camera"
    frames = [*zip(*(torch.from_numpy(window[name]) for name in names), strict=True)]
    bevs, motion = [engine.lift(*frame) for frame in frames], window["next_from_this"][:-1]
    state = engine.fuse(bevs, motion)
    maps = {
        "aligned": torch.cat(align(bevs, motion[None], engine.config.grid))[:, ::16],
        "state": state[0, ::8],
        **dict(zip(HEADS, engine.forecast(state), strict=True)),
    }
    results = {"encoded": cases.probe(engine.stages["encode"](frames[-1][0])[:, ::8].numpy(), 12)}
    if "present" in engine.stages:
        mean, log_sigma = engine.stages["present"](state)[0].numpy()
        results |= {"present_mu": mean, "present_log_sigma": log_sigma}
        sampled = engine.forecast(state, torch.from_numpy(window["noise"]))
        maps["segmentation_sampled"] = sampled.segmentation
    return results | {key: cases.probe(m.numpy()) for key, m in maps.items() if m is not None}


@pytest.mark.parametrize(("backend", "precision"), ENGINES)
@pytest.mark.parametrize("name", cases.NAMES)
def test_matches_the_authors(case_path, name, backend, precision):
    if precision == "bf16" and not torch.cpu._is_avx512_bf16_supported():
        pytest.skip("this CPU has no bf16")
    engine = load_engine(Settings(case_path(name), backend, precision, device="cpu"))
    stored = np.load(cases.HERE / f"{name}.npz")
    expected = {k.removeprefix("expected."): stored[k] for k in stored if "expected." in k}

    results = run(engine)

    assert {k: v.shape for k, v in results.items()} == {k: v.shape for k, v in expected.items()}
    errors = {key: error(results[key], expected[key]) for key in expected}
    print({key: round(float(value), 4) for key, value in errors.items()})
    assert max(errors.values()) <= LIMITS[precision], errors
