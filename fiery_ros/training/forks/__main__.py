"""Teach a checkpoint that was trained on the simulator to draw futures that fork."""

import argparse
import math
import os
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from fiery_ros.datasets import SIM, Source
from fiery_ros.datasets.sources import training_scenes
from fiery_ros.engines import load_engine
from fiery_ros.errors import FieryError
from fiery_ros.model import native
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.settings import Settings
from fiery_ros.sim import DEFAULT_RIG
from fiery_ros.training.forks.teach import teach
from fiery_ros.training.forks.windows import windows_of


def run(source: str, out: Path, drives: int, steps: int, rig: str = DEFAULT_RIG) -> None:
    if min(drives, steps) < 1:
        raise FieryError("--drives and --steps must be at least 1.")
    if out.exists() or not os.access(out.parent, os.W_OK):
        raise FieryError(f"{out} cannot be written: name a new file in a folder that exists.")
    checkpoint = load_checkpoint(source)
    if "present" not in checkpoint.config.parts:
        raise FieryError(f"{source} has no distribution over futures: give one that has.")
    engine = load_engine(Settings(source, "torch", device="cpu"))
    scenes = training_scenes(Source(SIM, rig), engine.config)
    windows = [
        window
        for index in tqdm(range(drives), unit="drive", disable=None)
        for window in windows_of(engine, scenes[index], np.random.default_rng(index))
    ]
    network = checkpoint.network()
    torch.manual_seed(0)
    for loss in tqdm(teach(network, windows, steps), total=2 * steps, disable=None):
        if not math.isfinite(loss):
            raise FieryError(
                "The loss is not finite, and nothing was written: check the checkpoint."
            )
    native.write(out, network.config, network.state_dict(), checkpoint.rig)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m fiery_ros.training.forks", description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("out", type=Path, help="The new checkpoint's file.")
    parser.add_argument("--drives", type=int, default=300)
    parser.add_argument("--steps", type=int, default=1800, help="For each of the two phases.")
    parser.add_argument("--rig", default=DEFAULT_RIG, help="As it was for fiery train.")
    try:
        run(*vars(parser.parse_args()).values())
    except FieryError as error:
        parser.exit(1, f"{error}\n")
