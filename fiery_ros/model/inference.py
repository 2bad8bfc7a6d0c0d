"""Rewrites the network's parts for inference, in a given precision."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from fiery_ros.model.checkpoint import Checkpoint

_DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def inference_parts(
    checkpoint: Checkpoint, precision: str, device: torch.device
) -> dict[str, nn.Module]:
    """The parts, channels-last and with explicit types, which is how TensorRT 11 wants them."""
    network, dtype = checkpoint.network(), _DTYPES[precision]
    # First, while in float32: a variance, or a map before its norm, may be out of fp16's range.
    _fold_batch_norms(network)
    network.requires_grad_(False).to(device)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    network.forecast.decodes_steps_together = device.type != "cpu"
    return {name: _Typed(getattr(network, name), dtype) for name in checkpoint.config.parts}


def _fold_batch_norms(network: nn.Module) -> None:
    for parent in [*network.modules()]:
        for (conv_name, conv), (norm_name, norm) in pairwise([*parent.named_children()]):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))  # timm's has one.


class _Typed(nn.Module):
    """Float32 outside, `dtype` inside."""

    def __init__(self, part: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.part, self.dtype = part, dtype

    def forward(self, *inputs: Tensor) -> Tensor:
        output: Tensor = self.part(*(tensor.to(self.dtype) for tensor in inputs))
        return output.float()
