"""Resizes and crops one undistorted image as the network's training did, on any device."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.camera import Calibration, Rgb
from fiery_ros.geometry import Pose
from fiery_ros.model.config import ModelConfig
from fiery_ros.preprocess.placement import Placement


class Fitted(NamedTuple):
    rgb: Tensor  # uint8 [3, H, W]
    intrinsics: NDArray[np.float64]
    camera_from_view: Pose = np.eye(4)
    columns_px: tuple[float, float] | None = None  # Those with pixels, if not all


def fit(pinhole: Rgb | Tensor, calibration: Calibration, config: ModelConfig) -> Fitted:
    rows, columns = config.image_hw
    height, width, top, left = placement = Placement.of(calibration, config)
    cropped = resized(pinhole, height, width)[:, top : top + rows, left : left + columns]
    rgb = cropped.round().byte() if cropped.is_floating_point() else cropped
    return Fitted(rgb, placement.intrinsics(calibration))


def resized(rgb: Rgb | Tensor, height: int, width: int) -> Tensor:
    """`[rows, columns, 3]` to `[3, height, width]`."""
    source = torch.as_tensor(rgb)[None].permute(0, 3, 1, 2)
    return F.interpolate(source, (height, width), mode="bilinear", antialias=True)[0]
