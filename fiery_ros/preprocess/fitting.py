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


class Fitted(NamedTuple):
    rgb: Tensor  # uint8 [3, H, W]
    intrinsics: NDArray[np.float64]
    camera_from_view: Pose = np.eye(4)
    columns_px: tuple[float, float] | None = None  # Those with pixels, if not all


class Placement(NamedTuple):
    """The size that an image is resized to, and the corner of the network's crop in that."""

    height: int
    width: int
    top: int
    left: int

    @classmethod
    def of(cls, calibration: Calibration, config: ModelConfig) -> "Placement":
        """As in training. Other shapes keep their centre where training had it."""
        rows, columns = config.image_hw
        trained_rows, trained_columns = config.resized_hw
        scale = max(max(trained_columns, columns) / calibration.width, rows / calibration.height)
        height, width = round(calibration.height * scale), round(calibration.width * scale)
        top = min(max(config.top_crop_px + (height - trained_rows) // 2, 0), height - rows)
        return cls(height, width, top, (width - columns) // 2)

    def intrinsics(self, calibration: Calibration) -> NDArray[np.float64]:
        across, down = self.width / calibration.width, self.height / calibration.height
        fitted_from_source = np.array([[across, 0, -self.left], [0, down, -self.top], [0, 0, 1]])
        return np.asarray(fitted_from_source @ calibration.matrix)

    def centre_shift_px(self, calibration: Calibration) -> NDArray[np.float64]:
        """How far the resized image's true principal point lies from that of `intrinsics`.

        A resize keeps the pixels' edges, where training's matrix keeps the first pixel's centre.
        """
        scales = np.array([self.width / calibration.width, self.height / calibration.height])
        return np.asarray((scales - 1) / 2)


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
