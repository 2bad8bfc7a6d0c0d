"""Opens what `--data` names: `sim`, or a dataset's folder."""

from pathlib import Path

from fiery_ros.datasets import SIM, Source
from fiery_ros.datasets.recorded import RecordedScene, at_model_step
from fiery_ros.datasets.scene import Scenes
from fiery_ros.datasets.simulated import TRAINING_STREAM, SimulatedScenes
from fiery_ros.datasets.splits import scene_names
from fiery_ros.datasets.tables import Tables
from fiery_ros.errors import FieryError
from fiery_ros.model.config import ModelConfig
from fiery_ros.sim.rig import load_rig

_HELD_OUT_DRIVES = 10


def training_scenes(source: Source, config: ModelConfig) -> tuple[Scenes, int]:
    """The training split, and the fewest keyframes that a scene of it has."""
    if source.data == SIM:
        drives = SimulatedScenes(range(2**62), load_rig(source.rig), config, TRAINING_STREAM)
        return drives, drives[0].keyframes
    scenes = _recorded(source, "train", config)
    return scenes, min(scene.keyframes for scene in scenes)


def held_out_scenes(source: Source, config: ModelConfig, seed: int, count: int | None) -> Scenes:
    """The drives from `seed` on, or the first scenes of the `val` split."""
    if source.data == SIM:
        seeds = range(seed, seed + (count or _HELD_OUT_DRIVES))
        return SimulatedScenes(seeds, load_rig(source.rig), config)
    return _recorded(source, "val", config, count)


def _recorded(
    source: Source, split: str, config: ModelConfig, count: int | None = None
) -> list[RecordedScene]:
    tables = Tables(Path(source.data).expanduser())
    names = scene_names(tables, split)[:count]
    if scenes := at_model_step(tables.scenes(names, keep_hidden=source.keep_hidden), config):
        return scenes
    raise FieryError(
        f"{tables.folder} has {len(names)} scenes in its {split} split, and none with "
        f"{config.frames + config.future_steps} keyframes: name longer ones in a splits.json there."
    )
