"""Makes a camera's views from its image, on whichever device holds that."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.camera import Calibration, Rgb
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.training_rig import TrainingRig
from fiery_ros.preprocess.fitting import Fitted, resized
from fiery_ros.preprocess.pixels import sample_points
from fiery_ros.preprocess.placement import Placement
from fiery_ros.preprocess.projection import is_within_model
from fiery_ros.preprocess.views import View, ViewChooser
from fiery_ros.transfer import upload


class _Lookup(NamedTuple):
    """Where a view's pixels lie in the camera's image."""

    points: Tensor  # [1, H, W, 2], for `grid_sample`
    is_blank: Tensor | None  # [H, W], unless the image shows them all
    nearest_rows: Tensor  # For each row, the nearest that the image shows a part of


class Resampler:
    def __init__(self, rig: TrainingRig, config: ModelConfig, device: torch.device) -> None:
        self.chooser = chooser = ViewChooser(rig, config)
        self._size_hw, self._device = config.image_hw, device
        self._true_intrinsics, lens = chooser.intrinsics.copy(), chooser.model_camera.calibration
        self._true_intrinsics[:2, 2] += Placement.of(lens, config).centre_shift_px(lens)
        self._lookup = lru_cache(maxsize=32)(self._new_lookup)

    def shrink(self, rgb: Rgb | Tensor, calibration: Calibration) -> Tensor:
        """To the views' focal length, with antialiasing, and still distorted."""
        scales = self.chooser.intrinsics.diagonal() / calibration.matrix.diagonal()
        width, height = np.rint(scales[:2].clip(max=1) * (calibration.width, calibration.height))
        return resized(rgb, max(int(height), 1), max(int(width), 1))

    def look(self, shrunk: Tensor, calibration: Calibration, views: Sequence[View]) -> list[Fitted]:
        fitted, source = [], shrunk[None].float()
        for view in views:
            points, is_blank, rows = self._lookup(calibration, view.camera_from_ray.tobytes())
            rgb = F.grid_sample(source, points, padding_mode="border", align_corners=False)[0]
            if is_blank is not None:
                # Each row's usual colour passes for empty road or sky. Flat grey looks like a car.
                usual = rgb.masked_fill(is_blank, torch.nan).nanmedian(2, keepdim=True).values
                rgb = usual[:, rows].where(is_blank, rgb)
            fitted.append(Fitted(rgb.round().byte(), self.chooser.intrinsics, *view[:2]))
        return fitted

    def _new_lookup(self, calibration: Calibration, camera_from_ray: bytes) -> _Lookup:
        matrix, intrinsics = np.frombuffer(camera_from_ray).reshape(3, 3), self._true_intrinsics
        points = sample_points(calibration, np.linalg.inv(matrix), intrinsics, self._size_hw)
        rows, columns = np.indices(self._size_hw)
        rays = (
            np.stack([columns, rows, np.ones_like(rows)], -1)
            @ (matrix @ np.linalg.inv(intrinsics)).T
        )
        is_shown = is_within_model(calibration, rays) & (np.abs(points[0]) <= 1).all(-1)
        points[0, ~is_shown] = 0
        _, (nearest,) = distance_transform_edt(~is_shown.any(1), return_indices=True)
        is_blank = None if is_shown.all() else upload(~is_shown, self._device)
        return _Lookup(upload(points, self._device), is_blank, upload(nearest, self._device).long())
