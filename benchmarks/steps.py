"""Where a frame's time goes in `Predictor`, beside the network's floor, on many kinds of input."""

import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import inputs
import numpy as np
import torch
from timing import timed, timed_engine
from torch.utils.flop_counter import FlopCounterMode

from fiery_ros import Frame, Predictor, Settings
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.bags.typestore import new, typestore
from fiery_ros.engines import load_engine
from fiery_ros.engines.openvino.silent import ops, ov
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.model.stages import example_inputs
from fiery_ros.outputs.table import outputs_of
from parity import cases

COLUMNS = "prepare", "lift", "fuse", "present", "forecast", "group", "messages", "all"
# All but the parity cases have the baseline, and unless they say otherwise, one future.
ROWS = [*inputs.VARIANTS, {"cameras": 12}, {"samples": 10}, *({"case": n} for n in cases.NAMES)]


def peak_flops() -> float:
    """The best of a chain of wide convolutions, in OpenVINO's default precision."""
    layers, channels, side, rng = 20, 256, 48, np.random.default_rng(0)
    x = source = ops.parameter([1, channels, side, side], np.float32)
    for weights in rng.normal(0, 0.02, (layers, channels, channels, 3, 3)).astype(np.float32):
        x = ops.convolution(x, weights, *[[1, 1]] * 4)
    request = ov.compile_model(ov.Model([x], [source]), "CPU").create_infer_request()
    values, times_s = rng.normal(size=[*source.shape]).astype(np.float32), Counter()
    for attempt in range(30):
        timed(times_s, attempt, request.infer, values)
    return layers * 2 * (3 * channels * side) ** 2 / min(times_s.values())


def operations(checkpoint: str, cameras: int, samples: int) -> int:
    network, meta = load_checkpoint(checkpoint).network(), torch.device("meta")
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        for name in network.config.parts:
            examples = example_inputs(name, network.config, cameras, meta, samples)
            getattr(network, name).to(meta)(*examples)
    return counter.get_total_flops()


def frames_of(cameras: int, **shape: object) -> list[Frame]:
    with tempfile.TemporaryDirectory() as folder:
        source = inputs.write_bag(Path(folder, "bag"), 6, 2, **shape)
        with open_bag(source) as bag:
            frames = [*Recording(bag, Settings()).frames()]
    return [replace(frame, exposures=(2 * [*frame.exposures])[:cameras]) for frame in frames]


def row(checkpoint: str, frames: list[Frame], samples: int, vehicles: int | None) -> list[float]:
    """Medians, in seconds. Messages are all but the markers, serialised."""
    settings, times_s, rounds = Settings(checkpoint, device="cpu", samples=samples), Counter(), []
    engine = load_engine(settings)
    predictor = Predictor(settings, engine=timed_engine(times_s, engine, vehicles, samples))
    predictor._prepare = partial(timed, times_s, "prepare", predictor._prepare)
    outputs = [output for output in outputs_of(engine.config) if "markers" not in output.name]

    def publish(prediction: object) -> None:
        for message in (output.build(new, prediction) for output in outputs):
            typestore().serialize_cdr(message, message.__msgtype__)

    for frame in frames:
        times_s.clear()
        if prediction := timed(times_s, "all", predictor.predict, frame):
            times_s["group"] = 2 * times_s["all"] - times_s.total()
            timed(times_s, "all", timed, times_s, "messages", publish, prediction)
            rounds.append(times_s.copy())
    return [median(one[name] for one in rounds[1:]) for name in COLUMNS]


def main() -> None:
    peak = peak_flops()
    print(f"Peak: {peak / 1e12:.2f} TFLOP/s. Times in ms.\n")
    print("| Input |", " | ".join(COLUMNS), "| floor |\n" + "|---" * (len(COLUMNS) + 2) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for changes in ROWS:
            given = {"case": "baseline", "cameras": 6, "samples": 1} | changes
            vehicles = given.pop("vehicles", None if "case" in changes else 40)
            case, cameras, samples = map(given.pop, ("case", "cameras", "samples"))
            if not (path := Path(folder, f"{case}.ckpt")).exists():
                cases.save(case, path)
            times_s = row(str(path), frames_of(cameras, **given), samples, vehicles)
            times_s.append(operations(str(path), cameras, samples) / peak)
            cells = " | ".join(f"{1e3 * time_s:.0f}" for time_s in times_s)
            print(f"| {changes or 'usual'} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
