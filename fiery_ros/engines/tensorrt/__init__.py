"""The `tensorrt` backend: one engine for each stage, replayed as a CUDA graph.

TensorRT-RTX has no plugins. There the encoder is an engine, and the splat's kernel follows it
inside the same graph.
"""

from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import cast

import torch

from fiery_ros.engines.graphs import as_graphs, gpu_identity, stage_inputs
from fiery_ros.engines.plan import Plan
from fiery_ros.engines.tensorrt.runner import Runner
from fiery_ros.interrupts import uninterrupted
from fiery_ros.model.stages import Lift, Stage


def identity(plan: Plan) -> tuple[object, ...]:
    compiler = "torch-tensorrt-rtx" if _is_rtx() else "torch-tensorrt"
    versions = metadata.version(compiler), _bindings().__version__, metadata.version("triton")
    return *gpu_identity(plan.device), compiler, *versions


def build(plan: Plan, folder: Path) -> None:
    # Takes seconds to import, which a start from the cache does not spend.
    from fiery_ros.engines.tensorrt.compiler import serialized_engine

    stages = plan.eager_stages()
    if _is_rtx():
        stages["encode"] = cast(Lift, stages.pop("lift")).encode
    with torch.cuda.device(plan.device):
        for name, stage in stages.items():
            with uninterrupted():  # TensorRT swallows a Ctrl-C that lands in one of its callbacks.
                engine = serialized_engine(stage, stage_inputs(name, plan))
            (folder / f"{name}.engine").write_bytes(engine)


@uninterrupted()
def load(plan: Plan, folder: Path) -> dict[str, Stage]:
    trt, is_rtx = _bindings(), _is_rtx()
    if not is_rtx:
        from fiery_ros.engines.tensorrt import plugin

        plugin.register()
    with torch.cuda.device(plan.device):
        runners = {path.stem: Runner(trt, path.read_bytes()) for path in folder.glob("*.engine")}
        stream = torch.cuda.Stream().cuda_stream
        contexts = (runner.context for runner in runners.values())
        capture = not is_rtx or all(context.is_stream_capturable(stream) for context in contexts)
    stages: dict[str, Stage] = {**runners}
    if is_rtx:
        stages["lift"] = Lift(stages.pop("encode"), plan.checkpoint.config)
    return as_graphs(stages, plan, capture)


def _is_rtx() -> bool:
    """By the name of its distribution, as Torch-TensorRT itself decides."""
    return any(metadata.distributions(name="torch-tensorrt-rtx"))


def _bindings() -> ModuleType:
    return import_module("tensorrt_rtx" if _is_rtx() else "tensorrt")
