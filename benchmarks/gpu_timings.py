"""One of `gpu.py`'s measurements: python gpu_timings.py LOCK OUT.json JOB [ARGUMENT ...].

Jobs share the file LOCK while they prepare, and each holds it alone while it takes times.
"""

import fcntl
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pictures
import torch

from fiery_ros import Calibration, Exposure, Frame, Predictor, Settings
from fiery_ros.engines import Engine, load_engine
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.frustum import Frustum
from fiery_ros.model.splat import splat as splat_operator
from parity import cases
from support import drive, splats

ROUNDS, WARM_UPS, FRAMES, RATE_HZ = 50, 5, 500, 20
CALIBRATION = Calibration(1600, 900, 1260, 1260, 800, 478)


def median_ms(work: Callable[[], object]) -> float:
    for _ in range(WARM_UPS):
        work()
    torch.cuda.synchronize()
    fcntl.flock(_lock, fcntl.LOCK_EX)
    times_s = []
    for _ in range(WARM_UPS + ROUNDS):
        torch.cuda.synchronize()
        started_s = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times_s.append(time.perf_counter() - started_s)
    return 1e3 * float(np.median(times_s[WARM_UPS:]))


def splat() -> dict[str, float]:
    """Launches in a graph, as in an engine, on more data than a cache holds; with the zeroing."""
    config, window, launches = ModelConfig(), cases.inputs(1), 20
    rig = [torch.from_numpy(window[name]).cuda() for name in ("intrinsics", "ego_from_camera")]
    features = splats.inputs(config, cameras=6)[:2]
    copies = [[tensor.cuda() for tensor in features] for _ in range(launches)]

    def all_launches() -> list[torch.Tensor]:
        return [splat_operator(*copy, *rig, Frustum.of(config)) for copy in copies]

    all_launches()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        bevs = all_launches()

    source, destination = torch.rand(2, 1 << 26, device="cuda")
    bytes_per_us = 2 * source.nbytes / (1e3 * median_ms(lambda: destination.copy_(source)))
    moved_bytes = sum(tensor.nbytes for tensor in (*features, bevs[0]))
    splat_us = 1e3 * median_ms(graph.replay) / launches
    return {"splat_us": splat_us, "floor_us": moved_bytes / bytes_per_us}


def authors(mode: str, checkout: str) -> dict[str, float]:
    from authors import on_gpu

    return {"network_ms": median_ms(on_gpu(Path(checkout), compiled=mode == "compiled"))}


def load(backend: str, checkpoint: str) -> dict[str, float]:
    return {"start_s": _started(backend, checkpoint)[1]}


def stream(backend: str, checkpoint: str) -> dict[str, object]:
    engine, start_s = _started(backend, checkpoint)
    predictor = Predictor(engine=engine)
    images = {
        "JPEG": [pictures.jpeg(camera, 1600, 900).tobytes() for camera in range(6)],
        "raw image": [pictures.picture(camera, 1600, 900) for camera in range(6)],
    }
    return {
        "start_s": start_s,
        "network_ms": _network_ms(engine),
        "latency_ms": {kind: _latency_ms(predictor, each) for kind, each in images.items()},
        "free_bytes": torch.cuda.mem_get_info()[0],  # PyTorch has kept its peak.
    }


def _started(backend: str, checkpoint: str) -> tuple[Engine, float]:
    started_s = time.perf_counter()
    return load_engine(Settings(checkpoint, backend)), time.perf_counter() - started_s


def _network_ms(engine: Engine) -> float:
    """From prepared images on the device to the heads: one frame is encoded, as in a stream."""
    window = cases.inputs(3)
    rgb, motion = torch.from_numpy(window["images"][-1]).cuda(), window["next_from_this"][:-1]
    lift = partial(engine.lift, rgb, window["intrinsics"][-1], window["ego_from_camera"][-1])
    past = lift(), lift()
    return median_ms(lambda: engine.forecast(engine.fuse([*past, lift()], motion)))


def _latency_ms(predictor: Predictor, images: list[object]) -> list[float]:
    """The median and 99th percentile, with six cameras that fire one after another."""
    cameras = [replace(camera, calibration=CALIBRATION) for camera in drive.CAMERAS]
    times_s = []
    predictor.reset()
    for stamps_ns in drive.stamps(FRAMES, RATE_HZ).tolist():
        exposures, poses = [], [*map(drive.odom_from_base, stamps_ns)]
        for camera, image, stamp_ns, pose in zip(cameras, images, stamps_ns, poses, strict=True):
            time.sleep(1 / RATE_HZ / len(cameras))
            arrived_s = time.perf_counter()
            started = predictor.receive(camera.name, CALIBRATION, image)
            exposures.append(Exposure(camera, stamp_ns, pose, started))
        if predictor.predict(Frame(exposures)):
            times_s.append(time.perf_counter() - arrived_s)
    # For a second, each prediction also encodes past frames.
    return (1e3 * np.percentile(times_s[RATE_HZ:], [50, 99])).tolist()


if __name__ == "__main__":
    lock, out, job, *arguments = sys.argv[1:]
    _lock = os.open(lock, os.O_CREAT)
    fcntl.flock(_lock, fcntl.LOCK_SH)
    jobs = {"splat": splat, "authors": authors, "load": load, "stream": stream}
    Path(out).write_text(json.dumps(jobs[job](*arguments)))
