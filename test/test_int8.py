"""`precision: int8`, calibrated by `fiery build` on a simulated drive."""

import os
from dataclasses import replace
from unittest import mock

import pytest
import torch

from fiery_ros import FieryError, Predictor, Settings
from fiery_ros.cli.main import main
from fiery_ros.datasets.simulated import SimulatedScene
from fiery_ros.engines import load_engine
from fiery_ros.evaluation.evaluate import evaluate
from fiery_ros.replay.int8_examples import examples_from
from fiery_ros.sim.drive import Drive
from fiery_ros.sim.rig import load_rig
from support import ablations, drive, recorded

INT8 = Settings("demo", precision="int8")
BUILD = "build", "--checkpoint", "demo", "--precision", "int8"


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """The engine in this module's cache is calibrated on it."""
    folder = tmp_path_factory.mktemp("int8")
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(folder)):
        assert main(["simulate", "--seconds", "7", "--rate", "2", "--out", f"{folder}/bag"]) == 0
        assert main([*BUILD, "--calibrate", f"{folder}/bag"]) == 0
        yield folder / "bag"


def test_scores_within_a_point_of_fp32_on_other_drives(bag):
    engines = load_engine(INT8), load_engine(Settings("demo", "torch", "fp32"))
    drives = (Drive(seed, 8, load_rig()) for seed in (500, 501, 502))
    scenes = [ablations.painted_once(SimulatedScene(one, engines[0].config)) for one in drives]

    ours, expected = (evaluate(Predictor(engine=engine), scenes)["model"] for engine in engines)

    assert engines[0].description == "openvino in int8 on cpu"
    assert ours["iou"] == pytest.approx(expected["iou"], abs=1)
    assert ours["vpq"] == pytest.approx(expected["vpq"], abs=1)


def test_the_convolutions_run_on_integers(bag):
    (request,) = load_engine(INT8).stages["forecast"]._requests
    nodes = [node.rt_info for node in request.get_compiled_model().get_runtime_model().get_ops()]

    kinds = [n["runtimePrecision"].astype(str) for n in nodes if n["layerType"] == "Convolution"]

    assert sum(kind in ("i8", "u8") for kind in kinds) > 0.8 * len(kinds)


def test_a_calibration_that_fails_its_accuracy_check_leaves_the_last_one(bag):
    examples = examples_from(bag, INT8)[:4]
    state = examples[0][0]
    before = load_engine(INT8).forecast(state).segmentation
    too_narrow = [(state / 100, latent) for state, latent in examples[:3]]

    with pytest.raises(FieryError, match=r"vehicles overlap .* the limits are 90%"):
        load_engine(INT8, examples=[*too_narrow, examples[3]])
    with pytest.raises(FieryError, match="too few vehicles"):
        load_engine(INT8, examples=[(torch.zeros_like(state), examples[0][1])] * 4)

    assert load_engine(INT8).forecast(state).segmentation.equal(before)


def test_without_a_calibration_the_error_gives_the_command(tiny_path):
    with pytest.raises(FieryError, match="fiery build --precision int8 --calibrate BAG"):
        Predictor(replace(INT8, checkpoint=tiny_path))


def test_a_short_bag_is_refused(tiny_path, tmp_path):
    short = recorded.write_bag(tmp_path / "bag", recorded.records(drive.stamps(4)))

    with pytest.raises(FieryError, match=r"gives 2 predictions .* at least 4"):
        examples_from(short, replace(INT8, checkpoint=tiny_path))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--backend", "torch"], "only with openvino on the CPU"),
        (["--device", "cuda"], "only with openvino on the CPU"),
        (["--precision", "fp32", "--calibrate", "bag"], "Only int8 is calibrated"),
    ],
)
def test_what_does_not_go_with_int8_is_named(flags, cause, capsys):
    assert main([*BUILD, *flags]) == 1
    assert cause in capsys.readouterr().err
