"""`fiery train`, on a network small enough to learn in seconds."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.distributions import Normal, kl_divergence
from torch.nn import functional as F

from fiery_ros.cli.main import main
from fiery_ros.datasets import Source
from fiery_ros.datasets.labels import IGNORED, head_targets
from fiery_ros.datasets.sources import training_scenes
from fiery_ros.geometry import Axis, Grid
from fiery_ros.model import native
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.model.config import MODELS
from fiery_ros.model.network import Network
from fiery_ros.model.training_rig import TrainingRig
from fiery_ros.training import losses
from fiery_ros.training.batches import STREAMS, Batches
from fiery_ros.training.recipe import Recipe
from support import forecasts

FIERY = Path(sys.executable).with_name("fiery")
MICRO = replace(
    MODELS["compact"],
    resized_hw=(36, 64),
    image_hw=(32, 64),
    top_crop_px=4,
    grid=Grid(Axis(-24, 24, 2), Axis(-24, 24, 2)),
    depth=Axis(1, 33, 4),
    future_steps=2,
    decoder_channels=(8, 12, 16),
)


@pytest.fixture
def command(tmp_path):
    torch.manual_seed(0)
    native.write(tmp_path / "micro", MICRO, Network(MICRO).state_dict(), TrainingRig())
    start = "--checkpoint", str(tmp_path / "micro"), "--batch-size", "2", "--workers", "0"
    return ["train", "--data", "sim", "--rig", "2x100", "--out", str(tmp_path / "run"), *start]


def logged(run, name):
    events = EventAccumulator(str(run / "tensorboard"), {"scalars": 0}).Reload().Scalars(name)
    return {event.step: event.value for event in events}


def state(run):
    return torch.load(run / "resume.ckpt", weights_only=True)


def wait_for_a_save(process, run):
    while not (run / "resume.ckpt").exists() and process.poll() is None:
        time.sleep(0.02)


def test_the_loss_falls_and_a_killed_run_goes_on(command, tmp_path, caplog):
    run = tmp_path / "run"
    command += "--steps", "60", "--save-every", "40", "--learning-rate", "0.02"
    with subprocess.Popen([FIERY, *command, "--steps", "9999"]) as process:
        wait_for_a_save(process, run)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    before = load_checkpoint(str(run / "model.safetensors"))
    (tmp_path / "micro").unlink()

    assert main(command) == 0

    assert "Resuming from step 40" in caplog.text
    assert {int(s["step"]) for s in state(run)["optimizer_states"][0]["state"].values()} == {60}
    for name in "total", "segmentation", "centreness", "kl":
        loss = logged(run, f"loss/{name}")
        first, resumed = (np.mean([loss[i] for i in range(at, at + 8)]) for at in (0, 40))
        assert resumed < 0.9 * first, name
    after = load_checkpoint(str(run / "model.safetensors"))
    assert after.config == MICRO
    assert [camera.name for camera in after.rig.cameras] == ["cam_0", "cam_1"]
    assert not any(map(torch.equal, before.network().parameters(), after.network().parameters()))

    assert main(command) == 0
    assert "has had 60 steps already" in caplog.text


def test_two_processes_train_one_network_and_stop_together(command, tmp_path):
    environment = os.environ | {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    command += "--steps", "999", "--optimizer", "muon", "--precision", "fp32", "--save-every", "5"
    arguments = [FIERY, *command, "--devices", "2", "--workers", "1"]

    # The pipe closes only when every process has ended.
    with subprocess.Popen(arguments, env=environment, stderr=subprocess.PIPE, text=True) as process:
        wait_for_a_save(process, tmp_path / "run")
        process.terminate()
        _, printed = process.communicate(timeout=60)
    assert main([*command, "--out", str(tmp_path / "alone"), "--steps", "5"]) == 0

    assert process.returncode == 130
    assert "Stopped" in printed
    both, alone = (logged(tmp_path / name, "loss/total") for name in ("run", "alone"))
    # The first process starts as one alone does, and then has the second's gradients too.
    assert both[0] == pytest.approx(alone[0], rel=1e-5)
    assert both[3] != pytest.approx(alone[3], rel=1e-4)


@pytest.mark.parametrize("case", ["tiny", "static"])
def test_an_official_checkpoint_is_fine_tuned_on_a_dataset(
    nuscenes_root, tiny_path, tmp_path, case
):
    if case == "static":  # One frame in, and no future
        tiny_path, config = str(tmp_path / "static"), replace(MICRO, frames=1, future_steps=0)
        native.write(Path(tiny_path), config, Network(config).state_dict(), TrainingRig())
    flags = "--checkpoint", tiny_path, "--steps", "2", "--batch-size", "2", "--workers", "0"

    assert (
        main(["train", "--data", str(nuscenes_root), "--out", str(tmp_path / "run"), *flags]) == 0
    )

    start, tuned = map(load_checkpoint, (tiny_path, str(tmp_path / "run/model.safetensors")))
    assert tuned.config == start.config
    pairs = zip(start.network().parameters(), tuned.network().parameters(), strict=True)
    assert 0 < max((a - b).abs().max() for a, b in pairs) < 1e-4


def test_a_damaged_image_is_named(command, nuscenes_root, tmp_path, capsys):
    root = shutil.copytree(nuscenes_root, tmp_path / "data")
    for image in root.glob("samples/CAM_1/*"):
        image.write_bytes(image.read_bytes()[:300])

    assert main([*command, "--data", str(root), "--workers", "1"]) == 1

    (line,) = capsys.readouterr().err.splitlines()
    assert "samples/CAM_1/" in line and "not a whole JPEG" in line


def test_another_runs_folder_and_its_weights_are_safe(command, tmp_path, capsys):
    run = tmp_path / "run"
    (run / "tensorboard").mkdir(parents=True)  # What a first try leaves that runs out of memory
    assert main([*command, "--steps", "1"]) == 0
    saved = (run / "model.safetensors").read_bytes()

    assert main([*command, "--seed", "1"]) == 1
    assert "a run with --seed 0, not 1" in capsys.readouterr().err
    assert main([*command, "--out", str(tmp_path)]) == 1
    assert "not an empty folder" in capsys.readouterr().err

    diverged = state(run)
    diverged["state_dict"]["network.encode.output.bias"][0] = torch.nan
    torch.save(diverged, run / "resume.ckpt")
    assert main([*command, "--steps", "2"]) == 1
    assert "not finite" in capsys.readouterr().err

    (run / "resume.ckpt").unlink()
    assert main(command) == 1
    assert "no resume.ckpt" in capsys.readouterr().err
    assert (run / "model.safetensors").read_bytes() == saved
    assert json.loads((run / "recipe.json").read_text())["seed"] == 0


def test_streams_move_one_frame_a_turn_and_a_resume_brings_their_past():
    recipe = Recipe(Source("sim", "2x100"), batch_size=1)
    scenes = training_scenes(recipe.source, MICRO)
    whole, other_rank = (Batches(scenes, MICRO, recipe, rank, 0) for rank in (0, 1))
    resumed = Batches(scenes, MICRO, recipe, 0, first_step=2 * STREAMS)

    streamed = torch.cat([whole[1 + turn * STREAMS]["rgb"] for turn in range(3)], 1)

    assert streamed.shape[1] == 5
    assert torch.equal(resumed[1 + 2 * STREAMS]["rgb"], streamed[:, 2:])
    assert not torch.equal(other_rank[1]["rgb"], streamed[:, :3])


def test_the_losses_are_fierys():
    torch.manual_seed(0)
    targets = torch.from_numpy(head_targets(forecasts.pair(0)[1]))[None]
    maps, discount = torch.randn(1, 5, 7, 200, 200), 0.95 ** torch.arange(5.0)[:, None, None]

    ours = losses.head_losses(maps, targets, MODELS["full"])

    (maps,), (targets,), weights = maps, targets, torch.tensor([1.0, 2])
    entropy = F.cross_entropy(maps[:, :2], targets[:, 0].long(), weights, reduction="none")
    expected = {
        "segmentation": (entropy * discount).flatten(1).sort().values[:, -10_000:].mean(),
        "centreness": ((maps[:, 2].sigmoid() - targets[:, 1]) ** 2 * discount).mean(),
    }
    for name, at in [("offset", 2), ("flow", 4)]:
        errors = (maps[:, at + 1 : at + 3] - targets[:, at : at + 2]).abs().sum(1) * discount
        expected[name] = errors[targets[:, at] != IGNORED].mean()
    torch.testing.assert_close(ours, expected)

    pair = torch.randn(2, 3, 2, 8)
    normals = (Normal(one[:, 0], one[:, 1].exp()) for one in pair)
    torch.testing.assert_close(losses.kl_divergence(*pair), kl_divergence(*normals).sum(1).mean())
