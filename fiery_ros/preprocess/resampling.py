"""Makes a camera's views from its image, on whichever device holds that."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.camera import Calibration, Camera, Rgb
from fiery_ros.model.config import ModelConfig
from fiery_ros.preprocess.fitting import Fitted, Placement, resized
from fiery_ros.preprocess.pixels import sample_points
from fiery_ros.preprocess.projection import is_within_model
from fiery_ros.preprocess.views import View, ViewChooser
from fiery_ros.transfer import upload

# Where a view has no pixels: ImageNet's mean, which the encoder takes as it takes its padding.
_GREY = 115.0


class Resampler:
    def __init__(self, rig: Sequence[Camera], config: ModelConfig, device: torch.device) -> None:
        self.chooser = chooser = ViewChooser(rig, config)
        self._size_hw, self._device = config.image_hw, device
        self._true_intrinsics, lens = chooser.intrinsics.copy(), chooser.model_camera.calibration
        self._true_intrinsics[:2, 2] += Placement.of(lens, config).centre_shift_px(lens)
        self._points = lru_cache(maxsize=32)(self._new_points)

    def shrink(self, rgb: Rgb | Tensor, calibration: Calibration) -> Tensor:
        """To the views' focal length, with antialiasing, and still distorted."""
        scales = self.chooser.intrinsics.diagonal() / calibration.matrix.diagonal()
        width, height = np.rint(scales[:2].clip(max=1) * (calibration.width, calibration.height))
        return resized(rgb, max(int(height), 1), max(int(width), 1))

    def look(self, shrunk: Tensor, calibration: Calibration, views: list[View]) -> list[Fitted]:
        fitted, source = [], shrunk[None].float() - _GREY
        for view in views:
            points = self._points(calibration, view.camera_from_view.tobytes())
            rgb = (F.grid_sample(source, points, align_corners=False)[0] + _GREY).round().byte()
            fitted.append(Fitted(rgb, self.chooser.intrinsics, *view))
        return fitted

    def _new_points(self, calibration: Calibration, camera_from_view: bytes) -> Tensor:
        rotation = np.frombuffer(camera_from_view).reshape(4, 4)[:3, :3]
        points = sample_points(calibration, rotation.T, self._true_intrinsics, self._size_hw)
        rows, columns = np.indices(self._size_hw)
        camera_from_pixel = rotation @ np.linalg.inv(self._true_intrinsics)
        rays = np.stack([columns, rows, np.ones_like(rows)], -1) @ camera_from_pixel.T
        points[0, ~is_within_model(calibration, rays)] = 9  # Outside the image
        return upload(points, self._device)
