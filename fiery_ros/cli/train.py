"""Train a network, or fine-tune a checkpoint. The same command resumes a run that was stopped."""

import os
from dataclasses import fields
from typing import Any

from fiery_ros.cli import options
from fiery_ros.training.recipe import Machine, Recipe


def configure(command: options.Parser) -> None:
    options.add_source(command)
    text = "A new or empty folder, or that of the run to resume."
    command.add_argument("--out", type=options.path, required=True, metavar="DIR", help=text)

    def add(name: str, text: str, to: Any = command, **rule: Any) -> None:
        default = getattr(Recipe if hasattr(Recipe, name) else Machine, name)
        text += "" if default is None else f" Default: {default}."
        to.add_argument(f"--{name.replace('_', '-')}", default=default, help=text, **rule)

    start = command.add_mutually_exclusive_group()
    add("checkpoint", "The name or path of a checkpoint to fine-tune.", start)
    add("model", "A new network: the authors' full or full-lyft, or the demo's compact.", start)
    add("backbone_weights", "A new network's. timm downloads them.", choices=["imagenet", "none"])
    add("steps", "Of the whole run.", type=options.COUNT)
    add("batch_size", "For each device.", type=options.number(int, 1, 1024))
    add("optimizer", "muon suits a short run.", choices=["adam", "muon"])
    add("learning_rate", "At its peak.", type=options.number(float, 0, 1))
    add("seed", "Of the first weights and of the batches.", type=options.SEED)
    add("precision", "All but fp32 are mixed.", choices=["auto", "fp32", "fp16", "bf16"])
    add("devices", "GPUs on each machine; without any, processes.", type=options.number(int, 1, 64))
    add("nodes", "Machines.", type=options.COUNT)
    add("workers", "Processes that load data, for each device.", type=options.number(int, 0, 256))
    add("save_every", "Steps between saves.", type=options.COUNT)


def run(arguments: options.Arguments) -> None:
    given: dict[str, Any] = vars(arguments) | {"source": options.source(arguments)}
    recipe = Recipe(**{field.name: given[field.name] for field in fields(Recipe)})
    machine = Machine(**{field.name: given[field.name] for field in fields(Machine)})
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from fiery_ros.training.train import train

    if weights := train(recipe, arguments.out, machine):
        print(f"The weights are {weights}")
