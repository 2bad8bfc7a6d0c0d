"""Turns a frame into what the encoder and the splat take."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Semaphore

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.camera import Calibration, Exposure, Frame, Image, ImageSource
from fiery_ros.geometry import invert, level
from fiery_ros.model.config import ModelConfig
from fiery_ros.prediction.fitting import Fitted, fit, pinhole_image

# Images that `receive` may have waiting. Past that, the machine is too slow to prepare them all.
_BACKLOG = 12


@dataclass(frozen=True)
class Views:
    """N images at the network's size. The ego frame is the base at the frame's time, level."""

    rgb: Tensor  # uint8 [N, 3, H, W], on the GPU if there is one
    intrinsics: NDArray[np.float64]  # [N, 3, 3]
    ego_from_camera: NDArray[np.float64]  # [N, 4, 4]

    @classmethod
    def of(cls, frame: Frame, fitted: Iterable[Fitted]) -> "Views":
        rgbs, intrinsics = zip(*fitted, strict=True)
        rgb = torch.stack([image.permute(1, 2, 0) for image in rgbs]).permute(0, 3, 1, 2)
        # Each camera's own ego pose makes up for the motion between the exposures.
        ego_from_odom, exposures = invert(level(frame.odom_from_base)), frame.exposures
        mounts = [ego_from_odom @ e.odom_from_base @ e.camera.base_from_camera for e in exposures]
        return cls(rgb, np.stack(intrinsics), np.stack(mounts))


class Preparer:
    """On the CPU, where an image is left alone until a forecast needs it."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        # Lasting threads: new ones would each leave freed images in another malloc arena.
        self._decoders = ThreadPoolExecutor(torch.get_num_threads(), "decode")

    def receive(self, name: str, calibration: Calibration, image: ImageSource) -> ImageSource:
        return image

    def prepare(self, frame: Frame) -> Views:
        return Views.of(frame, self._fitted(frame.exposures))

    def _fitted(self, exposures: Iterable[Exposure]) -> Iterable[Fitted]:
        """OpenCV decodes on one core and lets go of the GIL. The resize uses every core itself."""

        def pinhole(exposure: Exposure) -> tuple[Tensor, Calibration]:
            name, calibration = exposure.camera.name, exposure.camera.calibration
            return pinhole_image(name, calibration, read_source(exposure.image)), calibration

        return [fit(*pair, self._config) for pair in self._decoders.map(pinhole, exposures)]


class GpuPreparer(Preparer):
    """On a GPU, where an image is fitted as it arrives, so that a frame waits for its last only."""

    def __init__(self, config: ModelConfig, device: torch.device) -> None:
        from fiery_ros.prediction.gpu_fitting import GpuFitter  # Imports torchvision, slowly.

        super().__init__(config)
        self._fit, self._room = GpuFitter(config, device), Semaphore(_BACKLOG)

    def receive(self, name: str, calibration: Calibration, image: ImageSource) -> ImageSource:
        if not self._room.acquire(blocking=False):
            return image
        # The caller may reuse an array once `add` returns, which does not wait for this.
        owned = image.copy() if isinstance(image, np.ndarray) else image
        started = self._start(name, calibration, owned)
        started.add_done_callback(lambda _: self._room.release())
        return started

    def _fitted(self, exposures: Iterable[Exposure]) -> Iterable[Fitted]:
        started = [self._start(e.camera.name, e.camera.calibration, e.image) for e in exposures]
        fitted = [future.result() for future in started]
        for rgb, _ in fitted:  # Or the fitter's stream could reuse them before ours has read them.
            rgb.record_stream(torch.cuda.current_stream(rgb.device))
        return fitted

    def _start(self, name: str, calibration: Calibration, image: ImageSource) -> Future[Fitted]:
        if isinstance(image, Future):
            return image
        return self._decoders.submit(lambda: self._fit(name, calibration, read_source(image)))


def read_source(image: ImageSource) -> Image:
    if isinstance(image, Future):
        raise TypeError("The image was received by another Predictor.")
    return image() if callable(image) else image
