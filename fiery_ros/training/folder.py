"""A run's folder: its recipe, its weights, and what it needs to go on after a kill."""

import json
from dataclasses import asdict
from os.path import realpath
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from fiery_ros.errors import FieryError, first_line
from fiery_ros.model import native
from fiery_ros.model.network import Network
from fiery_ros.model.training_rig import TrainingRig
from fiery_ros.storage import PARTIAL, check_destination, replacing
from fiery_ros.training.recipe import Recipe

TENSORBOARD = "tensorboard"


class RunFolder:
    def __init__(self, path: Path, recipe: Recipe) -> None:
        """Refuses a folder that holds anything but a run of `recipe`, of any number of steps."""
        self.path, self._recipe = path, asdict(recipe.source) | asdict(recipe)
        del self._recipe["source"]
        self.weights, self.state = path / "model.safetensors", path / "resume.ckpt"
        self._stored = path / "recipe.json"
        if self._stored.exists():
            self._check_recipe()
        else:  # A run that ended before its first save has no claim on the folder.
            check_destination(path, may_hold=(TENSORBOARD, PARTIAL))

    def steps_done(self) -> int:
        cure = f"start a run in a new folder, with --checkpoint {self.weights}."
        if not self.state.exists():
            if self.weights.exists():
                raise FieryError(f"{self.path} has weights but no {self.state.name}: {cure}")
            return 0
        try:
            return int(torch.load(self.state, "cpu", weights_only=True, mmap=True)["global_step"])
        except Exception as error:  # What the unpickler raises depends on the bytes it meets.
            raise FieryError(f"{self.state} is damaged ({first_line(error)}): {cure}") from error

    def write(self, network: Network, rig: TrainingRig) -> None:
        """All but the state, which Lightning writes."""
        for abandoned in self.path.glob(f"{PARTIAL}*"):
            abandoned.unlink()
        with replacing(self._stored) as partial:
            partial.write_text(json.dumps(self._recipe, indent=2))
        native.write(self.weights, network.config, network.state_dict(), rig)

    def _check_recipe(self) -> None:
        try:
            stored = dict(json.loads(self._stored.read_bytes()))
        except (TypeError, ValueError) as error:
            raise FieryError(f"{self._stored} is not a recipe: give --out a new folder.") from error
        for key, value in self._recipe.items():
            # As paths, so that two spellings of one are the same.
            if key != "steps" and realpath(str(stored.get(key))) != realpath(str(value)):
                raise FieryError(
                    f"{self.path} holds a run with --{key.replace('_', '-')} {stored.get(key)}, "
                    f"not {value}: repeat its command to resume it, or give --out a new folder."
                )


class Saver(Checkpoint):
    def __init__(
        self, folder: RunFolder, network: Network, rig: TrainingRig, every_steps: int
    ) -> None:
        self._folder, self._network, self._rig, self._every = folder, network, rig, every_steps

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        step = trainer.global_step
        if step % self._every and step < trainer.max_steps:
            return
        if not all(tensor.isfinite().all() for tensor in self._network.state_dict().values()):
            raise FieryError(
                f"The weights are not finite by step {step}, and were not saved: resume with "
                "--precision fp32, or train in a new folder with a lower --learning-rate."
            )
        if trainer.is_global_zero:  # First, so that a finished run's state means whole weights.
            self._folder.write(self._network, self._rig)
        trainer.save_checkpoint(self._folder.state)


class WholeFiles(TorchCheckpointIO):
    """Lightning's own save goes through the temporary folder, and may end in a plain copy."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        with replacing(Path(path)) as partial:
            torch.save(checkpoint, partial)
