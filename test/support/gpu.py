"""What this machine has for the GPU tests."""

import os
from importlib.util import find_spec

import pytest
import torch

IS_REAL = torch.cuda.is_available()
CAN_PRETEND = find_spec("triton") and hasattr(torch._C, "_ensureCUDADeviceGuardSet")
# From TensorRT-RTX's support matrix, which has neither Hopper nor Jetson
_RTX_CAPABILITIES = (7, 5), (8, 6), (8, 9), (12, 0), (12, 1)
_HAS_TENSORRT = find_spec("torch_tensorrt") and not (
    IS_REAL
    and find_spec("tensorrt_rtx")
    and torch.cuda.get_device_capability() not in _RTX_CAPABILITIES
)
BACKENDS = ["torch", *["tensorrt"] * bool(_HAS_TENSORRT)]

needs_real = pytest.mark.skipif(not IS_REAL, reason="there is no GPU")
needs_pretend = pytest.mark.skipif(IS_REAL, reason="it looks inside the stand-in for CUDA")

if not IS_REAL:  # Triton reads this as it is imported.
    os.environ["TRITON_INTERPRET"] = "1"


def describe():
    if IS_REAL:
        return f"GPU: {torch.cuda.get_device_name()}, with {' and '.join(BACKENDS)}"
    return "GPU: none; Triton's interpreter, and stand-ins for CUDA and TensorRT's runtime"
