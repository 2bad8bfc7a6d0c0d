"""Replays a GPU backend's stages as CUDA graphs, each of which is one launch."""

from collections.abc import Mapping
from functools import partial, reduce
from math import nan
from typing import Any

import torch
from torch import Tensor

from fiery_ros.engines.layout import packed, unpacked
from fiery_ros.engines.plan import Plan
from fiery_ros.model.stages import Stage, example_inputs

# Compiling, tuning and allocating must all be over before a capture.
_WARM_UPS = 2


def gpu_identity(device: torch.device) -> tuple[object, ...]:
    name, capability = torch.cuda.get_device_name(device), torch.cuda.get_device_capability(device)
    return name, capability, str(torch.__version__), torch.version.cuda


def stage_inputs(name: str, plan: Plan) -> list[Tensor]:
    """What a GPU's stage is compiled for, and its graph reads."""
    examples = example_inputs(name, plan.checkpoint.config, plan.cameras, plan.device, plan.futures)
    return [unpacked(packed(tensor)) for tensor in examples]


def as_graphs(stages: Mapping[str, Stage], plan: Plan, capture: bool = True) -> dict[str, Stage]:
    """Without `capture` the stages still get fixed inputs, but launch their kernels themselves."""
    fixed: dict[str, Stage] = {}
    with torch.cuda.device(plan.device):
        # The graphs run in turn and their outputs are copied at once, so they can share memory.
        stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        for name, stage in stages.items():
            buffers = stage_inputs(name, plan)
            run = partial(stage, *buffers)
            fixed[name] = partial(_through, buffers, _Graph(run, stream, pool) if capture else run)
    return fixed | {
        "lift": partial(_lift_in_batches, fixed["lift"], plan.cameras),
        "forecast": partial(_forecast_in_batches, fixed["forecast"], plan.futures),
    }


class _Graph:
    def __init__(self, run: Stage, stream: torch.cuda.Stream, pool: Any) -> None:
        self._run = run  # The graph points into its weights and inputs.
        self._graph = torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # A capture that fails would not restore the stream.
            for _ in range(_WARM_UPS):
                run()
            # Other threads of the program may go on using CUDA meanwhile.
            with torch.cuda.graph(self._graph, pool, stream, capture_error_mode="thread_local"):
                self._output = run()

    def __call__(self) -> Tensor:
        self._graph.replay()
        return self._output.clone()


def _through(buffers: list[Tensor], run: Stage, *inputs: Tensor) -> Tensor:
    for buffer, tensor in zip(buffers, inputs, strict=True):
        buffer.copy_(tensor)
    with torch.cuda.device(buffers[0].device):
        return run()


def _lift_in_batches(lift: Stage, batch: int, *inputs: Tensor) -> Tensor:
    """The splat is a sum over cameras, to which one without a pose adds nothing.

    So a rig that gains or loses a camera needs no new engine.
    """
    if spare := -len(inputs[0]) % batch:
        inputs = tuple(
            torch.cat([tensor, tensor.new_full((spare, *tensor.shape[1:]), fill)])
            for tensor, fill in zip(inputs, (0, nan, nan), strict=True)
        )
    return reduce(torch.Tensor.add_, map(lift, *(tensor.split(batch) for tensor in inputs)))


def _forecast_in_batches(forecast: Stage, batch: int, state: Tensor, latents: Tensor) -> Tensor:
    if len(latents) == batch:
        return forecast(state, latents)
    padded = torch.cat([latents, latents.new_zeros(-len(latents) % batch, latents.shape[1])])
    return torch.cat([forecast(state, part) for part in padded.split(batch)])[: len(latents)]
