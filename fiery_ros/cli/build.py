"""Build the engine for this machine, check it and cache it, so that starts are quick."""

from fiery_ros.cli import options
from fiery_ros.errors import FieryError


def configure(command: options.Parser) -> None:
    options.add_settings(command)
    text = "For int8: a drive with your cameras, in traffic. It replaces any earlier calibration."
    command.add_argument("--calibrate", type=options.path, metavar="BAG", help=text)


def run(arguments: options.Arguments) -> None:
    settings, bag = options.settings(arguments), arguments.calibrate
    if bag and settings.precision != "int8":
        raise FieryError("Only int8 is calibrated: add --precision int8, or leave out --calibrate.")
    from fiery_ros.engines import load_engine
    from fiery_ros.replay.int8_examples import examples_from

    examples = examples_from(bag, settings) if bag else []
    print(f"Ready: {load_engine(settings, retry=True, examples=examples).description}")
