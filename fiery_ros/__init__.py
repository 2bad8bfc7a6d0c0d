"""FIERY: where every vehicle is and will be, from surround cameras and odometry."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fiery_ros.camera import Calibration, Camera, Exposure, Frame
    from fiery_ros.errors import FieryError, FrameError
    from fiery_ros.planning.shoot import PathScores, score_paths
    from fiery_ros.postprocess.vehicle import Vehicle
    from fiery_ros.prediction.predictor import Predictor
    from fiery_ros.prediction.result import Prediction
    from fiery_ros.settings import Settings

__all__ = [
    "Calibration",
    "Camera",
    "Exposure",
    "FieryError",
    "Frame",
    "FrameError",
    "PathScores",
    "Prediction",
    "Predictor",
    "Settings",
    "Vehicle",
    "score_paths",
]
_MODULES = (
    "errors",
    "settings",
    "camera",
    "prediction.result",
    "planning.shoot",
    "prediction.predictor",
)


def __getattr__(name: str) -> object:
    # On demand, so that `fiery_ros.msg` and `fiery --help` do not import torch.
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
