"""Runs the network's stages behind one interface, `Engine`."""

import torch

from fiery_ros.engines.engine import Engine
from fiery_ros.errors import FieryError, first_line
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.settings import Settings

__all__ = ["Engine", "load_engine"]


def load_engine(settings: Settings) -> Engine:
    """The engine that the settings ask for, from the cache where it is there."""
    device = _device(settings)
    checkpoint = load_checkpoint(settings.checkpoint)
    if settings.backend == "torch" or device.type != "cpu":
        from fiery_ros.engines import pytorch

        return pytorch.build(checkpoint, settings.precision, device)
    from fiery_ros.engines import openvino

    return openvino.build(checkpoint, settings.precision)


def _device(settings: Settings) -> torch.device:
    name = settings.device
    if name == "auto":
        name = "cuda" if settings.backend != "openvino" and torch.cuda.is_available() else "cpu"
    if settings.backend == "openvino" and name != "cpu":
        raise FieryError(f"device is {name!r}, but openvino runs on the CPU: use backend torch.")
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = first_line(error)
        raise FieryError(f"device {name!r} is not usable ({cause}): try auto or cpu.") from error
    return probe.device
