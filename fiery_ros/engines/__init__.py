"""Runs the network's stages behind one interface, `Engine`."""

import errno
import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import cast

import torch

from fiery_ros.engines.accuracy import AccuracyCheck
from fiery_ros.engines.cache import CacheEntry
from fiery_ros.engines.engine import Engine
from fiery_ros.engines.plan import Compiler, Example, Plan, fault_of, plans_for
from fiery_ros.errors import EngineError, FieryError, first_line
from fiery_ros.heap import release_freed_memory
from fiery_ros.model.stages import Stage
from fiery_ros.settings import Settings

__all__ = ["Engine", "load_engine"]

_log = logging.getLogger(__name__)


def load_engine(
    settings: Settings,
    report: Callable[[str], None] = lambda _: None,
    *,
    retry: bool = False,
    examples: Sequence[Example] = (),
) -> Engine:
    """The best engine that the settings allow and that passes the accuracy check here.

    `report` hears of each build. Unless `retry`, `auto` does not repeat a build that has failed.
    int8 is built only from `examples`, and anew each time that they are given.
    """
    plans, failures = plans_for(settings, examples), list[str]()
    while True:
        plan = plans.pop(0)
        try:
            with _as_engine_error():
                stages = _stages(plan, report, retry or settings.backend != "auto")
            checkpoint, runs_on = plan.checkpoint, (plan.backend, plan.precision, plan.device)
            return Engine(checkpoint.config, stages, *runs_on, tuple(failures), checkpoint.rig)
        except EngineError as error:
            failures.append(f"{plan} failed: {error}.")
            if not plans:
                raise FieryError(f"{failures[-1]} Try another backend or precision.") from error
            _log.warning(failures[-1])
        finally:
            _release_memory(plan)


def _stages(plan: Plan, report: Callable[[str], None], retry: bool) -> dict[str, Stage]:
    # An earlier plan may have ruined the CUDA context, which must not count against this one.
    if fault := fault_of(plan.device):
        raise EngineError(fault)
    if plan.backend == "torch" and plan.device.type != "cuda":  # Eager: there is nothing to keep.
        return _checked(plan, plan.eager_stages)

    name = "inductor" if plan.backend == "torch" else plan.backend
    compiler = cast(Compiler, import_module(f"{__name__}.{name}"))
    entry = CacheEntry(plan, compiler.identity(plan))

    if plan.precision == "int8" and not plan.examples:
        if entry.is_whole():
            return compiler.load(plan, entry.folder)
        raise FieryError(
            "int8 has not been calibrated for this checkpoint, machine and release: run "
            "fiery build --precision int8 --calibrate BAG with the same checkpoint."
        )

    def cached() -> dict[str, Stage] | None:
        if plan.examples:
            return None
        with suppress(EngineError), _as_engine_error():
            if entry.is_whole():
                return compiler.load(plan, entry.folder)
        if not retry and (failure := entry.failure()):
            raise EngineError(failure)
        return None

    if stages_found := cached():
        return stages_found
    activity = f"Building the engine for {plan}. Later starts take it from the cache."
    _log.info(activity)
    report(activity)
    with entry.locked():
        if stages_found := cached():  # Another process has built it meanwhile.
            return stages_found
        with entry.rewritten() as folder, _as_engine_error():
            compiler.build(plan, folder)
            return _checked(plan, lambda: compiler.load(plan, folder))


def _checked(plan: Plan, load: Callable[[], dict[str, Stage]]) -> dict[str, Stage]:
    accuracy = AccuracyCheck(plan)
    _release_memory(plan)
    stages = load()
    accuracy.check(stages)
    return stages


@contextmanager
def _as_engine_error() -> Iterator[None]:
    """Compilers raise whatever they like. Bad input or a full disk is no fault of theirs."""
    try:
        yield
    except Exception as error:
        if isinstance(error, FieryError) or getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise EngineError(first_line(error)) from error


def _release_memory(plan: Plan) -> None:
    gc.collect()
    release_freed_memory()
    if plan.device.type == "cuda" and not fault_of(plan.device):
        torch.cuda.empty_cache()
