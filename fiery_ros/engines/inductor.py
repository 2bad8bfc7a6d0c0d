"""The `torch` backend on CUDA: each stage compiled whole by `torch.compile`, then a CUDA graph.

The cache holds the compiler's output. Each start still traces the stages, to look that up.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import torch
import triton

from fiery_ros.engines.graphs import as_graphs, gpu_identity, stage_inputs
from fiery_ros.engines.plan import Plan
from fiery_ros.model.stages import Stage

_KERNELS = "kernels.bin"


def identity(plan: Plan) -> tuple[object, ...]:
    versions = torch.backends.cudnn.version(), triton.__version__, metadata.version("timm")
    return *gpu_identity(plan.device), *versions


def build(plan: Plan, folder: Path) -> None:
    with _tuning():
        for name, stage in _compiled(plan).items():
            stage(*stage_inputs(name, plan))
    kernels = torch.compiler.save_cache_artifacts()  # None if the compiler's caches are off.
    (folder / _KERNELS).write_bytes(kernels[0] if kernels else b"")


def load(plan: Plan, folder: Path) -> dict[str, Stage]:
    if kernels := (folder / _KERNELS).read_bytes():
        torch.compiler.load_cache_artifacts(kernels)
    with _tuning():
        return as_graphs(_compiled(plan), plan)


def _compiled(plan: Plan) -> dict[str, Stage]:
    stages = plan.eager_stages()
    return {
        name: torch.compile(stage, fullgraph=True, dynamic=False) for name, stage in stages.items()
    }


@contextmanager
def _tuning() -> Iterator[None]:
    """A graph keeps the kernels that it was captured with, so no setting need outlast this."""
    with (
        # TF32 is as coarse as fp16, and would fail fp32's accuracy check.
        torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False),
        # Every checkpoint and precision of a process compiles the same few `forward`s.
        torch._dynamo.config.patch(recompile_limit=256),
        torch.no_grad(),
    ):
        yield
