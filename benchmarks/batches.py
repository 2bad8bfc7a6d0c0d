"""How long one of `fiery train`'s workers takes for a sample, beside its JPEGs' decoding alone."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import torch

from fiery_ros.codec import decode
from fiery_ros.datasets import SIM, Source
from fiery_ros.datasets.sources import training_scenes
from fiery_ros.model.config import MODELS
from fiery_ros.sim.drive import Drive
from fiery_ros.sim.rig import load_rig
from fiery_ros.training.batches import Batches
from fiery_ros.training.recipe import Recipe
from support import tables

STEPS = 48  # One whole run of each stream


def sample_ms(data: str, model: str) -> float:
    recipe = Recipe(Source(data), model, batch_size=2)
    batches = Batches(training_scenes(recipe.source, MODELS[model]), MODELS[model], recipe, 0, 0)
    started_s = time.perf_counter()
    assert all(isinstance(batches[step], dict) for step in range(STEPS))
    return 1e3 * (time.perf_counter() - started_s) / (STEPS * recipe.batch_size)


def main() -> None:
    torch.set_num_threads(1)  # As in a worker
    with tempfile.TemporaryDirectory() as folder:
        rig = tuple(replace(camera, width=1600, height=900) for camera in load_rig())
        tables.write(Path(folder), "v1.0-mini", {"scene-0061": tables.of_drive(Drive(61, 10, rig))})
        jpegs = [path.read_bytes() for path in Path(folder).rglob("*.jpg")]
        started_s = time.perf_counter()
        for jpeg in jpegs:
            decode(jpeg, as_rgb=True)
        print(f"Six JPEGs: {6e3 * (time.perf_counter() - started_s) / len(jpegs):.0f} ms\n")
        print("| A sample, ms | full | compact |\n|---|---|---|")
        for title, data in [("nuScenes' layout", folder), ("Simulator", SIM)]:
            print(f"| {title} | {sample_ms(data, 'full'):.0f} | {sample_ms(data, 'compact'):.0f} |")


if __name__ == "__main__":
    main()
