"""OpenVINO, the CPU default. Converted parts are cached; each start compiles them for its CPU."""

import sys
from pathlib import Path

import torch
from torch import Tensor

from fiery_ros.engines.layout import packed, unpacked
from fiery_ros.engines.plan import Plan
from fiery_ros.errors import FieryError
from fiery_ros.model.stages import Stage, assemble, example_inputs

# Importing openvino reports to Intel, unless this import fails inside it.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

_PRECISIONS = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}


def identity(plan: Plan) -> tuple[object, ...]:
    core, precision = ov.Core(), plan.precision
    native = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    if precision.upper() not in native:
        raise FieryError(f"This CPU has no {precision} for openvino: use precision auto or fp32.")
    return ov.__version__, core.get_property("CPU", "FULL_DEVICE_NAME"), native


def build(plan: Plan, folder: Path) -> None:
    network = plan.checkpoint.network()
    for name in network.config.parts:
        dtype = torch.uint8 if name == "encode" else torch.float32
        inputs = tuple(tensor.to(dtype) for tensor in example_inputs(name, network.config))
        program = torch.export.export(getattr(network, name), inputs)
        model = ov.convert_model(program, input=[[*tensor.shape] for tensor in inputs])
        ov.save_model(_channels_last(model), folder / f"{name}.xml", compress_to_fp16=False)


def load(plan: Plan, folder: Path) -> dict[str, Stage]:
    core, config = ov.Core(), plan.checkpoint.config
    # Unpinned, so that the node's other threads and other processes can share the cores.
    options = {"INFERENCE_PRECISION_HINT": _PRECISIONS[plan.precision], "ENABLE_CPU_PINNING": False}
    parts = {
        name: _Part(core.compile_model(core.read_model(folder / f"{name}.xml"), "CPU", options))
        for name in config.parts
    }
    return assemble(parts, config)


def _channels_last(model: ov.Model) -> ov.Model:
    steps = ov.preprocess.PrePostProcessor(model)
    for ports, step in [(model.inputs, steps.input), (model.outputs, steps.output)]:
        for index, port in enumerate(ports):
            if len(port.shape) == 4:
                step(index).tensor().set_layout(ov.Layout("NHWC"))
                step(index).model().set_layout(ov.Layout("NCHW"))
    return steps.build()


class _Part:
    """A model compiled for a batch of one, which serves any number of cameras or futures."""

    def __init__(self, compiled: ov.CompiledModel) -> None:
        self._request = compiled.create_infer_request()
        self._output_shape = [*compiled.output().shape][1:]

    def __call__(self, *inputs: Tensor) -> Tensor:
        arrays = [packed(tensor).numpy() for tensor in inputs]
        output = torch.empty(max(map(len, inputs)), *self._output_shape)
        for index, result in enumerate(output.split(1)):
            self._request.set_output_tensor(ov.Tensor(result.numpy(), shared_memory=True))
            one = [array[index % len(array)][None] for array in arrays]  # Futures share a state.
            self._request.infer(one, share_inputs=True, share_outputs=True)
        return unpacked(output)
