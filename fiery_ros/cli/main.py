"""Parses arguments and reports the outcome. Heavy imports wait until a command runs."""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence

from fiery_ros.cli import build, convert, demo, evaluate, inspect, replay, simulate, train
from fiery_ros.errors import FieryError

# Each module's docstring is its help.
_COMMANDS = demo, inspect, replay, build, simulate, convert, train, evaluate
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    logging.basicConfig(format="fiery: %(message)s")
    logging.getLogger("fiery_ros").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments.run(arguments)
    except (FieryError, OSError) as error:
        print(f"fiery: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fiery: Stopped. Any output so far is whole.", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fiery", description="Predict where vehicles are and will be, from surround cameras."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name, summary = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=module.run)
        module.configure(command)
    return parser
