"""Simulate a drive that the demo weights have never seen, predict on it, film it and score it."""

import json
from datetime import datetime
from pathlib import Path

from fiery_ros.cli import options
from fiery_ros.cli.replay import replay_bag
from fiery_ros.cli.simulate import simulate
from fiery_ros.settings import DEMO_CHECKPOINT, RULES, Settings
from fiery_ros.sim import DEFAULT_RIG, DEMO_SEED, RATE_HZ
from fiery_ros.storage import VIDEO, check_destination


def configure(command: options.Parser) -> None:
    text = "A new or empty folder. Default: one in fiery_demo, named by the time."
    command.add_argument("--out", type=options.path, metavar="DIR", help=text)
    default = "Default: %(default)s."
    command.add_argument("--seed", type=options.SEED, default=DEMO_SEED, help=default)
    command.add_argument(
        "--seconds", type=options.number(float, 3.5, 3600), default=14, help=default
    )
    text = f"{RULES['samples'].description} {default}"
    command.add_argument("--samples", default=Settings.samples, help=text)


def run(arguments: options.Arguments) -> None:
    out = arguments.out or Path("fiery_demo", f"{datetime.now():%Y-%m-%d_%H-%M-%S}")
    check_destination(out)
    seed, duration_s = arguments.seed, arguments.seconds
    settings = Settings(DEMO_CHECKPOINT, samples=arguments.samples)
    print(f"Simulating {duration_s:g} s of drive {seed}.", flush=True)
    simulate(out / "drive", seed, duration_s, RATE_HZ, DEFAULT_RIG)

    from fiery_ros.datasets.simulated import SimulatedScene
    from fiery_ros.evaluation.evaluate import evaluate, table
    from fiery_ros.prediction.predictor import Predictor
    from fiery_ros.sim.drive import Drive
    from fiery_ros.sim.rig import load_rig

    predictor = Predictor(settings)
    replay_bag(out / "drive", out / "output", settings, with_video=True, engine=predictor.engine)
    scene = SimulatedScene(Drive(seed, duration_s, load_rig()), predictor.config)
    report = evaluate(predictor, [scene])
    (out / "scores.json").write_text(json.dumps(report, indent=2))
    print(f"\nScores on this one simulated drive, also in {out / 'scores.json'}\n{table(report)}")
    print(f"\nWatch {out / 'output' / VIDEO}")
