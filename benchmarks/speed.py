"""Six 1600x900 JPEGs to finished messages, beside the authors' code in the same run."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

import authors
import inputs
import pictures
import plain_openvino
import traffic

from fiery_ros import Frame, Predictor, Settings
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.bags.typestore import new, typestore
from fiery_ros.engines import Engine, load_engine
from fiery_ros.engines.layout import packed, unpacked
from fiery_ros.heap import release_freed_memory
from fiery_ros.model.stages import example_inputs
from fiery_ros.outputs.table import outputs_of
from fiery_ros.replay.int8_examples import examples_from
from parity import cases

ENGINES = [
    ("auto", "int8"),
    ("auto", "auto"),
    ("openvino", "fp32"),
    ("torch", "auto"),
    ("torch", "fp32"),
]
THEIRS = "wayveai/fiery"
TURN_CALLS, TURN_S = 5, 3  # Whichever comes first


def streaming(predictor: Predictor, frames: Iterator[Frame]) -> Callable[[], object]:
    """Each call takes the next frame from its JPEGs to every output message, serialised."""
    while predictor.predict(next(frames)) is None:
        pass

    def step() -> object:
        prediction = predictor.predict(next(frames))
        messages = [output.build(new, prediction) for output in outputs_of(predictor.config)]
        return [typestore().serialize_cdr(message, message.__msgtype__) for message in messages]

    return step


def network_alone(engine: Engine) -> Callable[[], object]:
    """The parts that the plain export has, on inputs like its own."""
    stages, calls = engine.stages, []
    for name, part in [
        ("encode", stages["lift"].encode),
        ("temporal", stages["fuse"].temporal),
        ("forecast", stages["forecast"]),
    ]:
        given = [unpacked(packed(x).normal_()) for x in example_inputs(name, engine.config, 6)]
        calls.append((part, [(50 * given[0] + 115).byte()] if name == "encode" else given))
    return lambda: [part(*given) for part, given in calls]


def compare(title: str, contenders: dict[str, Callable[[], object]], rounds: int) -> None:
    """In turns, so that a busy moment slows all alike. A turn repeats a quick one."""
    times_s: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            # So that none pays for what the one before left behind, or for a cold start.
            release_freed_memory()
            run()
            ends_s = [time.perf_counter()]
            while len(ends_s) <= TURN_CALLS and ends_s[-1] - ends_s[0] < TURN_S:
                run()
                ends_s.append(time.perf_counter())
            times_s[name] += [end_s - start_s for start_s, end_s in pairwise(ends_s)]

    medians_s = {name: median(times) for name, times in times_s.items()}
    print(f"\n| {title} | Seconds | Speed-up |\n|---|---|---|")
    for name, time_s in medians_s.items():
        print(f"| {name} | {time_s:.4f} | {medians_s[THEIRS] / time_s:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="A checkout of wayveai/fiery.")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    theirs = authors.load(arguments.checkout, "baseline")
    jpegs = [pictures.jpeg(camera, 1600, 900).tobytes() for camera in range(6)]
    contenders = {
        THEIRS: lambda: theirs(jpegs),
        "their network alone, plainly exported": plain_openvino.load(arguments.checkout),
    }
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = f"{folder}/case.ckpt"
        cases.save("baseline", checkpoint)
        source = inputs.write_bag(Path(folder, "bag"), (1 + TURN_CALLS) * arguments.rounds + 3, 2)
        with open_bag(source) as bag:
            frames = [*Recording(bag, Settings()).frames()]
        for backend, precision in ENGINES:
            settings = Settings(checkpoint, backend, precision, device="cpu")
            examples = examples_from(source, settings) if precision == "int8" else []
            predictor = Predictor(settings, engine=load_engine(settings, examples=examples))
            contenders[predictor.engine.description] = streaming(predictor, iter(frames))
            if precision == "int8":
                contenders["our network alone, in int8"] = network_alone(predictor.engine)

    compare("A frame", contenders, arguments.rounds)
    maps = traffic.maps(40)
    grouping = {THEIRS: authors.grouping(maps), "fiery_ros": traffic.grouping(maps)}
    compare("Grouping and paths, 40 vehicles", grouping, 3 * arguments.rounds)


if __name__ == "__main__":
    main()
