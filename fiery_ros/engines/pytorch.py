"""Eager PyTorch on any device: the reference that other backends are held to."""

from functools import partial

import torch
from torch import Tensor, nn

from fiery_ros.engines.engine import Engine
from fiery_ros.model.checkpoint import Checkpoint

_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}


def build(checkpoint: Checkpoint, precision: str, device: torch.device) -> Engine:
    if precision == "auto":
        precision = _fastest_precision(device)
    network = checkpoint.network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def run(stage: nn.Module, *inputs: Tensor) -> Tensor:
        dtype = _DTYPES.get(precision)
        with torch.no_grad(), torch.autocast(device.type, dtype, enabled=dtype is not None):
            output: Tensor = stage(*inputs)
        return output.float()

    stages = {name: partial(run, getattr(network, name)) for name in checkpoint.config.stages}
    return Engine(checkpoint.config, stages, "torch", precision, device)


def _fastest_precision(device: torch.device) -> str:
    if device.type != "cpu":
        return "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
