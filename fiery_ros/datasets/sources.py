"""Opens what `--data` names: `sim`, or a dataset's folder."""

from fiery_ros.datasets.scene import Scenes
from fiery_ros.datasets.simulated import TRAINING_STREAM, SimulatedScenes
from fiery_ros.model.config import ModelConfig
from fiery_ros.sim.rig import load_rig

SIM = "sim"


def training_scenes(data: str, rig: str, config: ModelConfig) -> tuple[Scenes, int]:
    """The training split, and the fewest keyframes that a scene of it has."""
    scenes = SimulatedScenes(range(2**62), load_rig(rig), config, TRAINING_STREAM)
    return scenes, scenes[0].keyframes
