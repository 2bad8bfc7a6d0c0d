"""Opens what `--data` names: `sim`, or a dataset's folder."""

from pathlib import Path

from fiery_ros.camera import Camera
from fiery_ros.datasets import SIM, Source
from fiery_ros.datasets.recorded import RecordedScene, at_model_step
from fiery_ros.datasets.scene import Scenes, presents
from fiery_ros.datasets.simulated import TRAINING_STREAM, SimulatedScenes
from fiery_ros.datasets.splits import scene_names
from fiery_ros.datasets.tables import LYFT_VEHICLES, Tables
from fiery_ros.errors import FieryError
from fiery_ros.model.config import ModelConfig
from fiery_ros.sim.rig import load_rig

_HELD_OUT_DRIVES = 10


def training_scenes(source: Source, config: ModelConfig) -> Scenes:
    """To draw from at random: a recorded scene stands once for each of its windows."""
    if source.data == SIM:
        return SimulatedScenes(range(2**62), load_rig(source.rig), config, TRAINING_STREAM)
    scenes = _recorded(source, "train", config)
    return [scene for scene in scenes for _ in presents(scene.keyframes, config)]


def held_out_scenes(source: Source, config: ModelConfig, seed: int, count: int | None) -> Scenes:
    """The drives from `seed` on, or the first scenes of the `val` split."""
    if source.data == SIM:
        seeds = range(seed, seed + (count or _HELD_OUT_DRIVES))
        return SimulatedScenes(seeds, load_rig(source.rig), config)
    return _recorded(source, "val", config, count)


def rigs_of(scenes: Scenes) -> list[list[Camera]]:
    """The cameras of each distinct scene. All simulated ones have the same."""
    distinct = [scenes[0]] if isinstance(scenes, SimulatedScenes) else dict.fromkeys(scenes)
    return [[exposure.camera for exposure in scene.frame(0).exposures] for scene in distinct]


def _recorded(
    source: Source, split: str, config: ModelConfig, count: int | None = None
) -> list[RecordedScene]:
    tables = Tables(Path(source.data).expanduser())
    names = scene_names(tables, split)[:count]
    keyframes = tables.scenes(names, keep_hidden=source.keep_hidden)
    if not (scenes := at_model_step(keyframes, config)):
        raise FieryError(
            f"{tables.folder} has {len(names)} scenes in its {split} split, and none with "
            f"{config.frames + config.future_steps} keyframes in a row: name longer ones in a "
            "splits.json there."
        )
    if not any(len(keyframe.boxes.ids) for scene in keyframes.values() for keyframe in scene):
        raise FieryError(
            f"{tables.folder} has no visible vehicle in its {split} split: name their categories "
            f"vehicle.*, or one of {', '.join(LYFT_VEHICLES)}."
        )
    return scenes
