"""A stand-in for CUDA, so that the GPU path's own Python runs, unchanged, where there is no GPU.

Its tensors say that they are on cuda:0 and compute on the CPU. It keeps CUDA's rules: devices do
not mix, a graph repeats its captured operations on the same memory, and a capture cannot wait. It
logs each wait and copy. It shows nothing of real kernels, streams, compilers or speed.
"""

import threading
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

aten = torch.ops.aten
DEVICE = torch.device("cuda", 0)
# Their result's value or size must reach the host.
WAITING = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.unique_consecutive}

log = []  # "upload", "download" or "wait", with the thread's name
_local = threading.local()


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=DEVICE
        )
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})

    def data_ptr(self):
        return self.host.data_ptr()

    def record_stream(self, stream):
        pass


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})


def launch(work):
    """Run `work`, now and at each replay of the graph that is being captured."""
    if graph := getattr(_local, "graph", None):
        graph.work.append(work)
    with torch._C._DisableTorchDispatch():
        return work()


def _note(event):
    if getattr(_local, "graph", None):
        raise RuntimeError(f"CUDA error: {event} is not permitted when stream is capturing")
    log.append((event, threading.current_thread().name))


def _dispatch(operator, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    from_gpu = any(isinstance(tensor, GpuTensor) for tensor in tensors)
    to_gpu = kwargs["device"].type == "cuda" if kwargs.get("device") else from_gpu
    if not (from_gpu or to_gpu):
        return operator(*args, **kwargs)
    _check(operator, args, kwargs, tensors, from_gpu, to_gpu)

    host_args, host_kwargs = tree_map_only(GpuTensor, lambda t: t.host, (args, kwargs))
    if kwargs.get("device"):
        host_kwargs["device"] = torch.device("cpu")
    results = []

    def work():
        result = operator(*host_args, **host_kwargs)
        if not results:
            results.append(result)
        elif not operator.is_view and not operator._schema.is_mutable:
            tree_map(lambda old, new: old.copy_(new), results[0], result)

    launch(work)
    if operator._schema.is_mutable:
        return args[0]
    return tree_map_only(torch.Tensor, GpuTensor, results[0]) if to_gpu else results[0]


def _check(operator, args, kwargs, tensors, from_gpu, to_gpu):
    if (kwargs.get("device") or DEVICE).index not in (None, 0):
        raise RuntimeError("CUDA error: invalid device ordinal")
    if operator.overloadpacket in (aten._to_copy, aten.to) and from_gpu != to_gpu:
        is_queued = kwargs.get("non_blocking") and hasattr(args[0], "pinned")
        _note("download" if from_gpu else "upload" if is_queued else "wait")
    elif any(not isinstance(tensor, GpuTensor) and tensor.dim() for tensor in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operator}")
    masked = "index" in operator.__name__ and any(t.dtype == torch.bool for t in tensors[1:])
    if masked or operator.overloadpacket in WAITING:
        _note("wait")


class _Graph:
    def __init__(self):
        self.work = []

    def replay(self):
        for work in self.work:
            launch(work)


@contextmanager
def _capture(graph, pool, stream, capture_error_mode):
    _local.graph = graph
    try:
        yield
    finally:
        _local.graph = None


class _Stream(SimpleNamespace):
    device, cuda_stream = DEVICE, 7

    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass

    def synchronize(self):
        _note("wait")


def _pin(tensor):
    pinned = tensor.clone()
    pinned.pinned = True
    return pinned


@contextmanager
def installed():
    """Also leaves `torch.compile` out, and gives nvJPEG's work to libjpeg."""
    from torchvision.io import decode_jpeg

    from fiery_ros.preprocess import gpu_prepare

    def run_thread(thread, run=threading.Thread.run):
        with _Factories():
            run(thread)

    cuda = {
        "_lazy_init": lambda: None,
        "is_available": lambda: True,
        "get_device_name": lambda device=None: "Pretend GPU",
        "get_device_capability": lambda device=None: (9, 0),
        "device": nullcontext,
        "stream": nullcontext,
        "Stream": _Stream,
        "current_stream": _Stream,
        "CUDAGraph": _Graph,
        "graph": _capture,
        "graph_pool_handle": tuple,
    }
    replacements = [
        *((torch.cuda, name, value) for name, value in cuda.items()),
        (torch.Tensor, "pin_memory", _pin),
        (torch.__future__, "_overwrite_module_params_on_conversion", True),
        (torch, "compile", lambda stage, **options: stage),
        (torch.backends.cudnn.m, "version", lambda: 0),
        (threading.Thread, "run", run_thread),
        (gpu_prepare, "decode_jpeg", lambda data, mode, _: GpuTensor(decode_jpeg(data, mode))),
    ]
    torch._C._ensureCUDADeviceGuardSet()
    with ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(mock.patch.object(*replacement))
        stack.enter_context(_Factories())
        yield
