"""Prepares images on a GPU, beside whatever the network is doing there."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.io import ImageReadMode, decode_jpeg

from fiery_ros.camera import Calibration, Image, Rgb
from fiery_ros.codec import check_header
from fiery_ros.errors import first_line
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.training_rig import TrainingRig
from fiery_ros.preprocess.pixels import calibration_for, decoded, sample_points
from fiery_ros.preprocess.prepare import Preparer
from fiery_ros.transfer import upload

_END_OF_JPEG = b"\xff\xd9"

_log = logging.getLogger(__name__)


class GpuPreparer(Preparer):
    """Its workers take turns on one stream. A result is finished when its worker returns."""

    def __init__(self, config: ModelConfig, rig: TrainingRig, device: torch.device) -> None:
        super().__init__(config, rig, device)
        self._device, self._stream, self._lock = device, torch.cuda.Stream(device), Lock()
        self._refused: set[str] = set()
        self._sample_points = lru_cache(maxsize=16)(self._new_sample_points)

    @contextmanager
    def _pixels(
        self, name: str, calibration: Calibration, image: Image
    ) -> Iterator[tuple[Tensor, Calibration]]:
        pixels = self._decoded(name, image)
        calibration = calibration_for(name, calibration, *pixels.shape[:2])
        with self._turn():
            yield upload(pixels, self._device).float(), calibration  # CUDA resamples no integers.

    def _undistorted(self, rgb: Tensor, calibration: Calibration) -> Tensor:
        if not calibration.distorts:
            return rgb
        planes, points = rgb.permute(2, 0, 1)[None], self._sample_points(calibration)
        return F.grid_sample(planes, points, align_corners=False)[0].permute(1, 2, 0)

    def _claim(self, rgb: Tensor) -> None:
        """Or the workers' stream could reuse its memory before ours has read it."""
        rgb.record_stream(torch.cuda.current_stream(rgb.device))

    def _decoded(self, name: str, image: Image) -> Tensor | Rgb:
        """nvJPEG need not notice a cut-off file. The CPU judges those, and any that it refuses."""
        if not (isinstance(image, bytes) and _looks_whole(image)):
            return decoded(name, image)
        data = torch.frombuffer(bytearray(image), dtype=torch.uint8)
        with self._turn():
            try:
                rgb: Tensor = decode_jpeg(data, ImageReadMode.RGB, self._device)
                return rgb.permute(1, 2, 0)
            except RuntimeError as error:
                cause = first_line(error)
        pixels = decoded(name, image)
        if name not in self._refused:
            self._refused.add(name)
            _log.warning(f"nvJPEG refuses JPEGs of {name} ({cause}): the CPU decodes them.")
        return pixels

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """nvJPEG writes from a stream of its own into memory from ours, so ours must start idle."""
        with self._lock, torch.cuda.stream(self._stream):
            try:
                yield
            finally:
                self._stream.synchronize()

    def _new_sample_points(self, calibration: Calibration) -> Tensor:
        size_hw = calibration.height, calibration.width
        points = sample_points(calibration, np.eye(3), calibration.matrix, size_hw)
        return upload(points, self._device)


def _looks_whole(jpeg: bytes) -> bool:
    try:
        check_header(jpeg)
    except ValueError:
        return False
    return jpeg.rstrip(b"\0").endswith(_END_OF_JPEG)
