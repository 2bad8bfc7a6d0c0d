"""Fits one image to the network on a GPU, beside whatever the network is doing there."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.io import ImageReadMode, decode_jpeg

from fiery_ros.camera import Calibration, Image
from fiery_ros.codec import check_header
from fiery_ros.errors import first_line
from fiery_ros.model.config import ModelConfig
from fiery_ros.prediction.fitting import Fitted, calibration_for, decoded, fit, sample_points
from fiery_ros.prediction.resampling import Resampler
from fiery_ros.transfer import upload

_END_OF_JPEG = b"\xff\xd9"

_log = logging.getLogger(__name__)


class Received(NamedTuple):
    """Ready for either use: which it gets depends on its mount, which is not yet known."""

    fitted: Fitted
    shrunk: Tensor | None  # For the resampler, if there is one


class GpuFitter:
    """Any thread may call it. The result is finished on return, so any stream may read it."""

    def __init__(
        self, config: ModelConfig, device: torch.device, resampler: Resampler | None
    ) -> None:
        self._config, self._device, self._resampler = config, device, resampler
        self._stream, self._lock = torch.cuda.Stream(device), Lock()
        self._refused: set[str] = set()
        self._sample_points = lru_cache(maxsize=16)(self._new_sample_points)

    def __call__(self, name: str, calibration: Calibration, image: Image) -> Received:
        refusal = ""
        # nvJPEG need not notice a cut-off file. The CPU judges those, and any that nvJPEG refuses.
        if isinstance(image, bytes) and _looks_whole(image):
            data = torch.frombuffer(bytearray(image), dtype=torch.uint8)
            with self._turn():
                try:
                    rgb = decode_jpeg(data, ImageReadMode.RGB, self._device)
                except RuntimeError as error:
                    refusal = first_line(error)
                else:
                    return self._fit(name, calibration, rgb)
        pixels = decoded(name, image)
        if refusal and name not in self._refused:
            self._refused.add(name)
            _log.warning("nvJPEG refuses JPEGs of %s (%s): the CPU decodes them.", name, refusal)
        with self._turn():
            return self._fit(name, calibration, upload(pixels, self._device).permute(2, 0, 1))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """nvJPEG writes from a stream of its own into memory from ours, so ours must start idle."""
        with self._lock, torch.cuda.stream(self._stream):
            try:
                yield
            finally:
                self._stream.synchronize()

    def _fit(self, name: str, calibration: Calibration, rgb: Tensor) -> Received:
        calibration = calibration_for(name, calibration, *rgb.shape[1:])
        pinhole = rgb.float()  # CUDA resamples no integers.
        shrunk = self._resampler.shrink(pinhole, calibration) if self._resampler else None
        if calibration.distorts:
            points = self._sample_points(calibration)
            pinhole = F.grid_sample(pinhole[None], points, align_corners=False)[0]
        return Received(fit(pinhole, calibration, self._config), shrunk)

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
