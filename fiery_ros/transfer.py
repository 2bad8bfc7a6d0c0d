"""Copies between the host and the engine's device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def upload(values: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """To a GPU through pinned memory, because any other copy waits for the GPU's queue to empty."""
    tensor = torch.as_tensor(values)
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def download(tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
    """All in one copy, and so with one wait. For alignment, give those of wider types first."""
    if tensors[0].is_cpu:
        return [tensor.contiguous().numpy() for tensor in tensors]
    parts = [tensor.flatten().view(torch.uint8) for tensor in tensors]
    on_host = torch.cat(parts).cpu().split([len(part) for part in parts])
    pairs = zip(on_host, tensors, strict=True)
    return [np.asarray(part.view(like.dtype).view(like.shape)) for part, like in pairs]
