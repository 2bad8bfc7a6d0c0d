"""Options that several commands share."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fiery_ros.datasets import SIM, Source
from fiery_ros.parameter_file import read_parameters
from fiery_ros.settings import RULES, Settings
from fiery_ros.sim import DEFAULT_RIG

Parser = argparse.ArgumentParser
Arguments = argparse.Namespace

_SETTINGS = "checkpoint", "backend", "precision", "device", "samples", "resample"


def number(kind: type, low: float, high: float) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low:g} to {high:g}")
        return value

    parse.__name__ = kind.__name__  # For argparse's own message
    return parse


def path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  A shell leaves the ~ in --out=~/x.


COUNT, SEED = number(int, 1, 1e9), number(int, 0, 1e18)


def add_out(command: Parser) -> None:
    command.add_argument(
        "--out", type=path, required=True, metavar="DIR", help="A new or empty folder."
    )


def add_config(command: Parser) -> None:
    command.add_argument(
        "--config", type=path, metavar="YAML", help="The node's parameter file. Flags override it."
    )


def add_settings(command: Parser) -> None:
    add_config(command)
    for name in _SETTINGS:
        rule = RULES[name]
        text = f"{rule.description} Default: {str(getattr(Settings, name)).lower()}."
        metavar = "|".join(rule.choices) or None
        command.add_argument(f"--{name}", metavar=metavar, help=text)


def settings(arguments: Arguments) -> Settings:
    stored = read_parameters(arguments.config) if arguments.config else {}
    flags = {name: value for name in _SETTINGS if (value := getattr(arguments, name)) is not None}
    return Settings.from_parameters(stored | flags)


def add_rig(command: Parser) -> None:
    text = "The simulated cameras: %(default)s, a ring such as 4x100, or a YAML file."
    command.add_argument("--rig", default=DEFAULT_RIG, help=text)


def add_source(command: Parser) -> None:
    text = f"{SIM} for the simulator, or a folder in nuScenes' or Lyft's layout."
    command.add_argument("--data", required=True, metavar=f"{SIM}|DIR", help=text)
    add_rig(command)
    text = "Also label the vehicles that nuScenes marks as less than 40%% visible."
    command.add_argument("--keep-hidden", action="store_true", help=text)


def source(arguments: Arguments) -> Source:
    return Source(arguments.data, arguments.rig, arguments.keep_hidden)
