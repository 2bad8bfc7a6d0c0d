"""Times calls, and the stages of an engine."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import traffic

from fiery_ros.engines import Engine


def timed(times_s: Counter, name: object, call: Callable, *arguments: object) -> object:
    started_s = time.perf_counter()
    result = call(*arguments)
    times_s[name] += time.perf_counter() - started_s
    return result


def timed_engine(
    times_s: Counter, engine: Engine, vehicles: int | None, samples: int = 1
) -> Engine:
    """Given `vehicles`, it runs its forecast, and then answers with a made-up one of so many."""
    stages = {name: partial(timed, times_s, name, stage) for name, stage in engine.stages.items()}
    if vehicles is not None:
        forecast, maps = stages["forecast"], traffic.maps(vehicles).repeat(samples, 1, 1, 1, 1)
        stages["forecast"] = lambda *inputs: (forecast(*inputs), maps)[1]
    return replace(engine, stages=stages)
