"""Puts data, network and Lightning's trainer together."""

import logging
import warnings
from pathlib import Path

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from torch.utils.data import DataLoader

from fiery_ros.datasets.sources import rigs_of, training_scenes
from fiery_ros.engines.plan import cpu_precisions
from fiery_ros.errors import FieryError, first_line
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.model.config import MODELS, ModelConfig
from fiery_ros.model.network import Network
from fiery_ros.preprocess.looks import rig_of
from fiery_ros.training.batches import Batches, Steps
from fiery_ros.training.folder import TENSORBOARD, RunFolder, Saver, WholeFiles
from fiery_ros.training.module import Training
from fiery_ros.training.progress import Progress
from fiery_ros.training.recipe import GRADIENT_NORM, Machine, Recipe
from fiery_ros.training.stopping import TermAsInterrupt, end_quietly, interruptible

_log = logging.getLogger(__name__)


def train(recipe: Recipe, out: Path, machine: Machine) -> Path | None:
    """Starts or resumes the run in `out`. The first process gets the file of its weights."""
    folder = RunFolder(out, recipe)
    done = folder.steps_done()
    if done >= recipe.steps:
        _log.info(f"{out} has had {done} steps already.")
        return folder.weights
    if recipe.model not in MODELS:
        raise FieryError(f"--model is {recipe.model!r}: it must be one of {', '.join(MODELS)}.")
    start_name = str(folder.weights.absolute()) if done else recipe.checkpoint
    start = load_checkpoint(start_name) if start_name else None
    config = start.config if start else MODELS[recipe.model]
    scenes = training_scenes(recipe.source, config)
    rig = rig_of(rigs_of(scenes), config)

    torch.manual_seed(recipe.seed)
    imagenet = recipe.backbone_weights == "imagenet"
    network = start.network() if start else _new_network(config, imagenet)
    trainer = _trainer(recipe, machine, folder, Saver(folder, network, rig, machine.save_every))
    out.mkdir(parents=True, exist_ok=True)

    class Run(Training):
        def train_dataloader(self) -> DataLoader[object]:
            torch.manual_seed(hash((recipe.seed, self.global_rank, done)))  # For the latents
            batches = Batches(scenes, config, recipe, self.global_rank, done)
            return DataLoader(
                batches,
                batch_size=None,
                sampler=Steps(done),
                num_workers=machine.workers,
                worker_init_fn=end_quietly,
                # Python 3.14's default, a fork server, would outlive a killed run with its workers.
                multiprocessing_context="fork" if machine.workers else None,
                pin_memory=self.device.type == "cuda",
            )

    if done:
        _log.info(f"Resuming from step {done}.")
    with warnings.catch_warnings(), interruptible(trainer):
        warnings.filterwarnings("ignore", module="lightning")  # Advice for those who write its code
        state = folder.state if done else None
        trainer.fit(Run(network, recipe, done), ckpt_path=state, weights_only=True)
    return folder.weights if trainer.is_global_zero else None


def _new_network(config: ModelConfig, imagenet: bool) -> Network:
    logging.getLogger("timm").setLevel(logging.ERROR)  # That the classifier's weights go unused
    try:
        return Network(config, imagenet)
    except Exception as error:  # The hub's client has errors of many kinds.
        raise FieryError(
            f"Cannot get ImageNet weights for {config.backbone} ({first_line(error)}): "
            "connect to huggingface.co once, or give --backbone-weights none."
        ) from error


def _trainer(recipe: Recipe, machine: Machine, folder: RunFolder, saver: Saver) -> Trainer:
    gpus = torch.cuda.device_count()
    if 0 < gpus < machine.devices:
        raise FieryError(f"--devices is {machine.devices}, but there are {gpus} GPUs: give fewer.")
    precision = machine.precision
    if precision == "fp16" and not gpus:
        raise FieryError("--precision fp16 needs a GPU: give auto, bf16 or fp32.")
    if precision == "auto" and gpus:
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    elif precision == "auto":
        precision = cpu_precisions()[0]
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    return Trainer(
        accelerator="cuda" if gpus else "cpu",
        devices=machine.devices,
        num_nodes=machine.nodes,
        strategy="ddp" if machine.devices * machine.nodes > 1 else "auto",
        precision={"fp32": "32-true", "fp16": "16-mixed", "bf16": "bf16-mixed"}[precision],  # type: ignore[arg-type]
        max_steps=recipe.steps,
        gradient_clip_val=GRADIENT_NORM,
        logger=TensorBoardLogger(folder.path, "", TENSORBOARD, default_hp_metric=False),
        log_every_n_steps=1,
        callbacks=[saver, Progress(), TermAsInterrupt()],
        enable_progress_bar=False,
        plugins=[WholeFiles()],
        enable_model_summary=False,
        use_distributed_sampler=False,
        benchmark=True,
    )
