"""Score a checkpoint, as it is deployed, beside a static and a constant-velocity forecast."""

import json
import os

from fiery_ros.cli import options
from fiery_ros.errors import FieryError


def configure(command: options.Parser) -> None:
    options.add_source(command)
    options.add_settings(command)
    text = "The first simulated drive's. No drive that has a seed was trained on. Default: 0."
    command.add_argument("--seed", type=options.SEED, default=0, help=text)
    text = "How many. Default: 10 simulated drives, or the whole val split."
    command.add_argument("--scenes", type=options.COUNT, help=text)
    command.add_argument(
        "--json", type=options.path, metavar="FILE", help="Also write the scores here."
    )


def run(arguments: options.Arguments) -> None:
    settings, path = options.settings(arguments), arguments.json
    if path and (path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK)):
        raise FieryError(f"{path} cannot be written: give --json a file in a folder that exists.")
    from fiery_ros.datasets.sources import held_out_scenes
    from fiery_ros.evaluation.evaluate import evaluate, model_lines, table
    from fiery_ros.model.checkpoint import load_checkpoint
    from fiery_ros.prediction.predictor import Predictor

    # The data first, so that it fails before an engine is built for it.
    config = load_checkpoint(settings.checkpoint).config
    scenes = held_out_scenes(options.source(arguments), config, arguments.seed, arguments.scenes)
    predictor = Predictor(settings)
    report = evaluate(predictor, scenes)
    print(f"{report['model']['windows']} windows, with {predictor.engine.description}")
    print(table(report), model_lines(report), sep="\n\n")
    if path:
        path.write_text(json.dumps(report, indent=2))
