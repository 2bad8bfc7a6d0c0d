"""The demo weights on unseen drives: each backend and precision, without history, and pitched."""

import argparse
import tempfile
from pathlib import Path

from fiery_ros import Predictor, Settings
from fiery_ros.cli.simulate import simulate
from fiery_ros.datasets import SIM, Source
from fiery_ros.datasets.simulated import DRIVE_S
from fiery_ros.datasets.sources import held_out_scenes
from fiery_ros.engines import load_engine
from fiery_ros.evaluation.evaluate import evaluate, table
from fiery_ros.replay.int8_examples import examples_from
from fiery_ros.sim import DEFAULT_RIG
from fiery_ros.sim.drive import Drive
from fiery_ros.sim.rig import load_rig
from support import ablations

CALIBRATION_SEED = 0  # Of int8's drive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="demo")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--scenes", type=int, default=10)
    arguments = parser.parse_args()

    engines = [
        load_engine(Settings(arguments.checkpoint, backend, precision))
        for backend in ("openvino", "torch")
        for precision in ("auto", "fp32")
    ]
    with tempfile.TemporaryDirectory() as folder:
        simulate(bag := Path(folder, "bag"), CALIBRATION_SEED, 20, 2, DEFAULT_RIG)
        int8 = Settings(arguments.checkpoint, precision="int8")
        engines.append(load_engine(int8, examples=examples_from(bag, int8)))
    rows = {engine.description: engine for engine in engines}
    rows["ego motion zeroed"] = ablations.without_motion(engines[0])
    rows["past frames withheld"] = ablations.without_past(engines[0])

    scenes = held_out_scenes(Source(SIM), engines[0].config, arguments.seed, arguments.scenes)
    painted = [*map(ablations.painted_once, scenes)]
    reports = {name: evaluate(Predictor(engine=engine), painted) for name, engine in rows.items()}
    for pitch_deg in (-1, 1):
        drives = (Drive(arguments.seed + n, DRIVE_S, load_rig()) for n in range(arguments.scenes))
        pitched = [ablations.pitched(drive, engines[0].config, pitch_deg) for drive in drives]
        reports[f"{pitch_deg}° of unknown pitch"] = evaluate(Predictor(engine=engines[0]), pitched)
    first = reports[engines[0].description]
    baselines = {name: scores for name, scores in first.items() if name != "model"}
    print(table({name: report["model"] for name, report in reports.items()} | baselines))


if __name__ == "__main__":
    main()
