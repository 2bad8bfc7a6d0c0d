"""Our own checkpoint format."""

import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file

from fiery_ros import Calibration, FieryError
from fiery_ros.geometry import Axis, Grid
from fiery_ros.model import native
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.model.training_rig import Band

# Files with this description are released. It must load in every later version.
VERSION_1 = """{"version": 1, "config": {
"resized_hw": [225, 400], "image_hw": [96, 400], "top_crop_px": 88,
"grid": {"x": {"lower_m": -26.0, "upper_m": 26.0, "resolution_m": 0.5},
         "y": {"lower_m": -20.0, "upper_m": 20.0, "resolution_m": 0.5}},
"height": {"lower_m": -10.0, "upper_m": 10.0, "resolution_m": 20.0},
"depth": {"lower_m": 1.0, "upper_m": 33.0, "resolution_m": 0.5},
"frames": 3, "future_steps": 4, "step_s": 0.5, "backbone": "mobilenetv4_conv_small",
"neck_channels": 64, "context_channels": 16, "temporal_channels": 32, "latent_channels": 8,
"log_sigma_range": [-5.0, 5.0], "gru_blocks": 1, "bottlenecks_per_gru": 1,
"decoder_channels": [48, 64, 96], "uses_motion": true, "pools_globally": false,
"probabilistic": true, "predicts_flow": true},
"rig": [{"name": "front", "calibration": {"width": 800, "height": 450, "fx": 600, "fy": 601,
"cx": 400, "cy": 225, "distortion": [], "fisheye": false},
"base_from_camera": [[0, 0, 1, 1.7], [-1, 0, 0, 0], [0, -1, 0, 1.5], [0, 0, 0, 1]]}]}"""


@pytest.fixture(scope="module")
def demo():
    return load_checkpoint("demo")


@pytest.fixture
def load(demo, tmp_path):
    def run(description=VERSION_1, **tensors):
        metadata = description and {"fiery_ros": description}
        save_file({**demo.tensors, **tensors}, tmp_path / "file", metadata)
        return load_checkpoint(str(tmp_path / "file"))

    return run


def test_version_1_opens_and_is_what_we_write(load, demo, tmp_path):
    loaded = load()

    assert loaded.config == replace(demo.config, grid=Grid(Axis(-26, 26, 0.5), Axis(-20, 20, 0.5)))
    assert [(c.name, c.calibration) for c in loaded.rig.cameras] == [
        ("front", Calibration(800, 450, 600, 601, 400, 225))
    ]
    native.write(tmp_path / "again", loaded.config, loaded.network().state_dict(), loaded.rig)
    content = (tmp_path / "again").read_bytes()
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    assert json.loads(header["__metadata__"]["fiery_ros"]) == json.loads(VERSION_1) | {
        "band": Band()._asdict()
    }
    torch.testing.assert_close(native.read(content)[1], demo.tensors, rtol=0, atol=0)


def test_a_band_is_stored_and_a_file_without_one_gets_the_narrowest(load, demo, tmp_path):
    band = Band(1, 2, 0.03, 0.2)
    native.write(tmp_path / "wide", demo.config, demo.tensors, demo.rig._replace(band=band))

    assert load_checkpoint(str(tmp_path / "wide")).rig.band == band
    assert load().rig.band == Band()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 2', "version 2, which needs a newer"),
        ("mobilenetv4_conv_small", "hf-hub:someone/else", "backbone 'hf-hub:someone/else'"),
        ('"rig"', '"cameras"', "damaged at 'rig'"),
        ('"gru_blocks": 1', '"gru_blocks": 2', "differ in forecast.rollout.blocks.1"),
        ('"neck_channels": 64', '"neck_channels": 32', "encode.* wrong shape"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(load, old, new, words):
    with pytest.raises(FieryError, match=words):
        load(VERSION_1.replace(old, new)).network()


def test_foreign_damaged_and_cut_files_are_refused(load, demo, tmp_path):
    with pytest.raises(FieryError, match="lacks our configuration"):
        load(None)
    with pytest.raises(FieryError, match=r"encode\.output\.bias .* not finite"):
        load(**{"encode.output.bias": torch.full((80,), torch.nan)}).network()
    (tmp_path / "cut").write_bytes(demo.path.read_bytes()[:-9])
    with pytest.raises(FieryError, match="cut off"):
        load_checkpoint(str(tmp_path / "cut"))
