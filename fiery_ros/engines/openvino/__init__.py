"""OpenVINO, the CPU default. Converted parts are cached; each start compiles them for its CPU."""

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.engines.layout import packed, unpacked
from fiery_ros.engines.openvino.quantise import quantise
from fiery_ros.engines.openvino.silent import ov
from fiery_ros.engines.plan import CPU, Plan, cpu_precisions
from fiery_ros.errors import FieryError
from fiery_ros.model.inference import inference_parts
from fiery_ros.model.stages import Stage, assemble, example_inputs

_PRECISIONS = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}


def identity(plan: Plan) -> tuple[object, ...]:
    core, precision = ov.Core(), plan.precision
    native = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    if precision.upper() not in native:
        raise FieryError(f"This CPU has no {precision} for openvino: use precision auto or fp32.")
    return ov.__version__, core.get_property("CPU", "FULL_DEVICE_NAME"), native


def build(plan: Plan, folder: Path) -> None:
    config = plan.checkpoint.config
    for name, part in inference_parts(plan.checkpoint, "fp32", CPU).items():
        dtype = torch.uint8 if name == "encode" else torch.float32
        inputs = tuple(tensor.to(dtype) for tensor in example_inputs(name, config))
        program = torch.export.export(part, inputs)
        model = ov.convert_model(program, input=[[*tensor.shape] for tensor in inputs])
        model = _channels_last(model)
        # The other parts gain little by it, and lose much accuracy.
        if plan.precision == "int8" and name == "forecast":
            quantise(model, map(_arrays, plan.calibration))
        ov.save_model(model, folder / f"{name}.xml", compress_to_fp16=False)


def load(plan: Plan, folder: Path) -> dict[str, Stage]:
    core, config = ov.Core(), plan.checkpoint.config
    floats = cpu_precisions()[0] if plan.precision == "int8" else plan.precision
    # Unpinned, so that the node's other threads and other processes can share the cores.
    options = {"INFERENCE_PRECISION_HINT": _PRECISIONS[floats], "ENABLE_CPU_PINNING": False}
    parts = {}
    for name in config.parts:
        # The encoder's layers are too small for all cores, so it takes two images side by side.
        # In fp32 that would take more memory than it is worth.
        streams = 2 if name == "encode" and plan.precision != "fp32" else 1
        model = core.read_model(folder / f"{name}.xml")
        compiled = core.compile_model(model, "CPU", options | {"NUM_STREAMS": streams})
        parts[name] = _Part(compiled, streams)
    return assemble(parts, config)


def _channels_last(model: ov.Model) -> ov.Model:
    steps = ov.preprocess.PrePostProcessor(model)
    for ports, step in [(model.inputs, steps.input), (model.outputs, steps.output)]:
        for index, port in enumerate(ports):
            if len(port.shape) == 4:
                step(index).tensor().set_layout(ov.Layout("NHWC"))
                step(index).model().set_layout(ov.Layout("NCHW"))
    return steps.build()


def _arrays(tensors: Iterable[Tensor]) -> list[NDArray[Any]]:
    return [packed(tensor).numpy() for tensor in tensors]


class _Part:
    """A model compiled for a batch of one, which serves any number of cameras or futures."""

    def __init__(self, compiled: ov.CompiledModel, streams: int) -> None:
        self._requests = [compiled.create_infer_request() for _ in range(streams)]
        self._output_shape = [*compiled.output().shape][1:]

    def __call__(self, *inputs: Tensor) -> Tensor:
        arrays = _arrays(inputs)
        output = torch.empty(max(map(len, inputs)), *self._output_shape)
        with ExitStack() as running:  # Even an interrupt must not free what a request is using.
            for request in self._requests:
                running.callback(request.wait)
            for index, (result, request) in enumerate(zip(output.split(1), cycle(self._requests))):
                request.wait()
                request.set_output_tensor(ov.Tensor(result.numpy(), shared_memory=True))
                # Futures share a state.
                one = [array[index % len(array)][None] for array in arrays]
                request.start_async(one, share_inputs=True)
        return unpacked(output)
