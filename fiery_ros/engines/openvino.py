"""OpenVINO, the CPU default. Converted stages are cached; each start compiles them for its CPU."""

import contextlib
import logging
import shutil
import sys
from pathlib import Path

import torch
from torch import Tensor

from fiery_ros.engines.cache import engine_folder
from fiery_ros.engines.engine import Engine, Stage
from fiery_ros.errors import FieryError
from fiery_ros.model.checkpoint import Checkpoint
from fiery_ros.storage import staging_folder

# Importing openvino reports to Intel, unless this import fails inside it.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

_log = logging.getLogger(__name__)
_PRECISIONS = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}


def build(checkpoint: Checkpoint, precision: str) -> Engine:
    core = ov.Core()
    native = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    if precision == "auto":
        precision = "bf16" if "BF16" in native else "fp32"
    if precision.upper() not in native:
        raise FieryError(f"This CPU has no {precision} for openvino: use precision auto or fp32.")

    folder = engine_folder(checkpoint, "openvino", ov.__version__)

    def read() -> dict[str, ov.Model]:
        return {name: core.read_model(folder / f"{name}.xml") for name in checkpoint.config.stages}

    try:
        models = read()
    except RuntimeError:  # Not built yet, or cut off.
        shutil.rmtree(folder, ignore_errors=True)
        _convert(checkpoint, folder)
        models = read()

    # Unpinned, so that the node's other threads and other processes can share the cores.
    options = {"INFERENCE_PRECISION_HINT": _PRECISIONS[precision], "ENABLE_CPU_PINNING": False}
    stages: dict[str, Stage] = {
        name: _Stage(core.compile_model(model, "CPU", options)) for name, model in models.items()
    }
    return Engine(checkpoint.config, stages, "openvino", precision, torch.device("cpu"))


def _convert(checkpoint: Checkpoint, folder: Path) -> None:
    network = checkpoint.network()
    _log.info("Building the OpenVINO engine, once, in %s", folder)
    with staging_folder(folder) as staging:
        for name in checkpoint.config.stages:
            inputs = network.example_inputs(name)
            program = torch.export.export(getattr(network, name), inputs)
            model = ov.convert_model(program, input=[[*tensor.shape] for tensor in inputs])
            path = staging / folder.name / f"{name}.xml"
            ov.save_model(_channels_last(model), path, compress_to_fp16=False)
        with contextlib.suppress(OSError):  # Another process has built the same meanwhile.
            (staging / folder.name).rename(folder)


def _channels_last(model: ov.Model) -> ov.Model:
    """Maps enter and leave as the CPU plugin and the splat lay them out, which saves copies."""
    steps = ov.preprocess.PrePostProcessor(model)
    for ports, step in [(model.inputs, steps.input), (model.outputs, steps.output)]:
        for index, port in enumerate(ports):
            if len(port.shape) == 4:
                step(index).tensor().set_layout(ov.Layout("NHWC"))
                step(index).model().set_layout(ov.Layout("NCHW"))
    return steps.build()


class _Stage:
    """A model compiled for a batch of one, which serves any number of cameras."""

    def __init__(self, compiled: ov.CompiledModel) -> None:
        self._request = compiled.create_infer_request()
        self._output_shape = [*compiled.output().shape][1:]

    def __call__(self, *inputs: Tensor) -> Tensor:
        arrays = [
            (x.permute(0, 2, 3, 1) if x.dim() == 4 else x).contiguous().numpy() for x in inputs
        ]
        output = torch.empty(len(inputs[0]), *self._output_shape)
        for index in range(len(output)):
            one = slice(index, index + 1)
            self._request.set_output_tensor(ov.Tensor(output[one].numpy(), shared_memory=True))
            self._request.infer([a[one] for a in arrays], share_inputs=True, share_outputs=True)
        return output.permute(0, 3, 1, 2) if output.dim() == 4 else output
