"""Build the engine for this machine, prove it and cache it, so that starts are quick."""

from fiery_ros.cli import options


def configure(command: options.Parser) -> None:
    options.add_settings(command)


def run(arguments: options.Arguments) -> None:
    settings = options.settings(arguments)
    from fiery_ros.engines import load_engine

    print(f"Ready: {load_engine(settings, retry=True).description}")
