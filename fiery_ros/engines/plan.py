"""An engine that might be built, and the order in which `auto` tries them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import torch

from fiery_ros.engines.engine import describe
from fiery_ros.errors import FieryError, first_line
from fiery_ros.model.checkpoint import Checkpoint, load_checkpoint
from fiery_ros.model.inference import inference_parts
from fiery_ros.model.stages import Stage, assemble
from fiery_ros.settings import Settings

CPU = torch.device("cpu")
# A GPU engine's batch where the settings name no cameras.
USUAL_CAMERAS = 6
HELD_OUT_EVERY = 4

# The forecast's inputs at one moment of a real drive: the state and a latent.
Example = tuple[torch.Tensor, torch.Tensor]


@dataclass(frozen=True)
class Plan:
    checkpoint: Checkpoint
    backend: str
    precision: str
    device: torch.device
    cameras: int  # Encoded at once. Any engine serves any number.
    futures: int = 1  # Likewise
    examples: Sequence[Example] = ()  # To build int8 from

    @property
    def calibration(self) -> list[Example]:
        return [one for count, one in enumerate(self.examples, 1) if count % HELD_OUT_EVERY]

    @property
    def held_out(self) -> Sequence[Example]:
        return self.examples[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]

    def __str__(self) -> str:
        return describe(self.backend, self.precision, self.device)

    def eager_stages(self) -> dict[str, Stage]:
        """New modules in this precision and on this device, to run as they are or to compile."""
        parts = inference_parts(self.checkpoint, self.precision, self.device)
        return assemble(parts, self.checkpoint.config)


class Compiler(Protocol):
    """What the module of a backend has, if its engines are files."""

    def identity(self, plan: Plan) -> tuple[object, ...]:
        """The versions and the hardware that an engine is good for."""

    def build(self, plan: Plan, folder: Path) -> None: ...

    def load(self, plan: Plan, folder: Path) -> dict[str, Stage]: ...


def plans_for(settings: Settings, examples: Sequence[Example] = ()) -> list[Plan]:
    """The fastest first. A backend that is named gets one."""
    if settings.precision == "int8":
        settings = replace(settings, backend="openvino")
    devices = _devices(settings)
    checkpoint = load_checkpoint(settings.checkpoint)
    checkpoint.config.check_samples(settings.samples)
    plans = [
        Plan(checkpoint, backend, precision, device, *_batches(settings, device), examples)
        for device in devices
        for precision in _precisions(settings, device)
        for backend in _backends(settings, device)
    ]
    return plans if settings.backend == "auto" else plans[:1]


def cpu_precisions() -> list[str]:
    return ["bf16", "fp32"] if torch.cpu._is_avx512_bf16_supported() else ["fp32"]


def fault_of(device: torch.device | str) -> str:
    """Why nothing can run on `device`; empty if it can."""
    try:
        # Random on a GPU, because a failed graph capture can leave just its generator broken.
        probe = torch.zeros(1, device=device)
        (probe.uniform_() if probe.is_cuda else probe).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        return first_line(error)
    return ""


def _devices(settings: Settings) -> list[torch.device]:
    name, backend = settings.device, settings.backend
    if name == "auto":
        name = "cuda" if backend != "openvino" and torch.cuda.is_available() else "cpu"
    if backend == "openvino" and name != "cpu":
        raise FieryError(f"device is {name!r}, but openvino runs on the CPU: use backend torch.")
    if backend == "tensorrt" and not name.startswith("cuda"):
        cause = "PyTorch finds none" if settings.device == "auto" else f"device is {name!r}"
        raise FieryError(f"tensorrt needs an NVIDIA GPU, and {cause}: use backend auto.")
    if fault := fault_of(name):
        raise FieryError(f"device {name!r} is not usable ({fault}): try auto or cpu.")
    device = torch.zeros(0, device=name).device  # With its index.
    # A CPU has no fp16 worth running.
    may_leave_gpu = settings.device == backend == "auto" and settings.precision != "fp16"
    return [device, CPU] if device != CPU and may_leave_gpu else [device]


def _precisions(settings: Settings, device: torch.device) -> list[str]:
    if settings.precision != "auto":
        return [settings.precision]
    return cpu_precisions() if device == CPU else ["fp16", "fp32"]


def _backends(settings: Settings, device: torch.device) -> list[str]:
    has_tensorrt = device.type == "cuda" and find_spec("torch_tensorrt")
    if settings.backend == "tensorrt" and not has_tensorrt:
        raise FieryError("tensorrt needs the package torch-tensorrt: see docs/gpu.md.")
    if settings.backend != "auto":
        return [settings.backend]
    if device == CPU:
        return ["openvino", "torch"]
    return ["tensorrt", "torch"] if has_tensorrt else ["torch"]


def _batches(settings: Settings, device: torch.device) -> tuple[int, int]:
    """Of cameras and of futures. One at a time, their maps stay in a CPU's cache."""
    if device.type != "cuda":
        return 1, 1
    return len(settings.cameras) or USUAL_CAMERAS, settings.samples
