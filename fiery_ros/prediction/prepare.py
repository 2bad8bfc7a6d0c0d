"""Turns a frame into what the encoder and the splat take."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Semaphore
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.camera import Calibration, Camera, Exposure, Frame, Image, ImageSource
from fiery_ros.errors import FrameError, ImageError
from fiery_ros.geometry import invert, level
from fiery_ros.model.config import ModelConfig
from fiery_ros.prediction.fitting import Fitted, fit, pinhole_image, raw_image
from fiery_ros.prediction.resampling import Resampler
from fiery_ros.prediction.views import View

# Images that `receive` may have waiting. Past that, the machine is too slow to prepare them all.
_BACKLOG = 12
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Views:
    """N images at the network's size. The ego frame is the base at the frame's time, level."""

    rgb: Tensor  # uint8 [N, 3, H, W], on the GPU if there is one
    intrinsics: NDArray[np.float64]  # [N, 3, 3]
    ego_from_camera: NDArray[np.float64]  # [N, 4, 4]
    columns_px: NDArray[np.float64]  # [N, 2]: between which an image shows anything

    @classmethod
    def of(cls, frame: Frame, fitted: Sequence[Sequence[Fitted]]) -> "Views":
        """`fitted` has each exposure's views: none if it is left out."""
        pairs = [(e, v) for e, views in zip(frame.exposures, fitted, strict=True) for v in views]
        rgb = torch.stack([view.rgb.permute(1, 2, 0) for _, view in pairs]).permute(0, 3, 1, 2)
        # Each camera's own ego pose makes up for the motion between the exposures.
        ego_from_odom = invert(level(frame.odom_from_base))
        mounts = [
            ego_from_odom @ e.odom_from_base @ e.camera.base_from_camera @ view.camera_from_view
            for e, view in pairs
        ]
        columns_px = np.array([view.columns_px or (0, rgb.shape[-1]) for _, view in pairs], float)
        return cls(rgb, np.stack([v.intrinsics for _, v in pairs]), np.stack(mounts), columns_px)


# Hears a camera's name, and why its image is left out.
OnUnreadable = Callable[[str, ImageError], None]


def refuse(_: str, error: ImageError) -> None:
    raise error


class Preparer:
    """On the CPU, where an image is left alone until a forecast needs it.

    Cameras unlike those of the training `rig` are resampled.
    """

    def __init__(
        self, config: ModelConfig, rig: Sequence[Camera] = (), device: torch.device = _CPU
    ) -> None:
        self._config = config
        self._resampler = Resampler(rig, config, device) if rig else None
        # Lasting threads: new ones would each leave freed images in another malloc arena.
        self._decoders = ThreadPoolExecutor(torch.get_num_threads(), "decode")

    def receive(self, name: str, calibration: Calibration, image: ImageSource) -> ImageSource:
        return image

    def prepare(self, frame: Frame, on_unreadable: OnUnreadable = refuse) -> Views:
        """Raises `ImageError` if no image can be read."""
        cameras = [exposure.camera for exposure in frame.exposures]
        chosen = self._resampler.views_of(cameras) if self._resampler else [None] * len(cameras)
        fitted: list[list[Fitted]] = []
        failure = ""
        for camera, finish in zip(
            cameras, [*map(self._begin, frame.exposures, chosen)], strict=True
        ):
            try:
                fitted.append(finish())
            except ImageError as error:
                on_unreadable(camera.name, error)
                fitted.append([])
                failure = str(error)
        if not any(fitted):
            if failure:
                raise ImageError(failure)
            raise FrameError("No camera shows the far road: check their mounts and tilts.")
        return Views.of(frame, fitted)

    def _begin(self, exposure: Exposure, views: list[View] | None) -> Callable[[], list[Fitted]]:
        """A decoder takes one core and lets go of the GIL. The resize uses every core itself."""
        name, calibration = exposure.camera.name, exposure.camera.calibration
        read = pinhole_image if views is None else raw_image
        started = [
            self._decoders.submit(lambda: read(name, calibration, read_source(exposure.image)))
        ]

        def finish() -> list[Fitted]:
            whole = started.pop().result()  # So that it is freed with this call
            if self._resampler and views is not None:
                return self._resampler.look(self._resampler.shrink(*whole), calibration, views)
            return [fit(*whole, self._config)]

        return finish


class GpuPreparer(Preparer):
    """On a GPU, where an image is fitted as it arrives, so that a frame waits for its last only."""

    def __init__(
        self, config: ModelConfig, device: torch.device, rig: Sequence[Camera] = ()
    ) -> None:
        from fiery_ros.prediction.gpu_fitting import GpuFitter  # Imports torchvision, slowly.

        super().__init__(config, rig, device)
        self._fit, self._room = GpuFitter(config, device, self._resampler), Semaphore(_BACKLOG)

    def receive(self, name: str, calibration: Calibration, image: ImageSource) -> ImageSource:
        if not self._room.acquire(blocking=False):
            return image
        # The caller may reuse an array once `add` returns, which does not wait for this.
        owned = image.copy() if isinstance(image, np.ndarray) else image
        started = self._start(name, calibration, owned)
        started.add_done_callback(lambda _: self._room.release())
        return started

    def _begin(self, exposure: Exposure, views: list[View] | None) -> Callable[[], list[Fitted]]:
        calibration = exposure.camera.calibration
        started = self._start(exposure.camera.name, calibration, exposure.image)

        def finish() -> list[Fitted]:
            fitted, shrunk = started.result()
            rgb = fitted.rgb if views is None else shrunk
            # Or the fitter's stream could reuse it before ours has read it.
            rgb.record_stream(torch.cuda.current_stream(rgb.device))
            if self._resampler and views is not None:
                return self._resampler.look(shrunk, calibration, views)
            return [fitted]

        return finish

    def _start(self, name: str, calibration: Calibration, image: ImageSource) -> Future[Any]:
        if isinstance(image, Future):
            return image
        return self._decoders.submit(lambda: self._fit(name, calibration, read_source(image)))


def read_source(image: ImageSource) -> Image:
    if isinstance(image, Future):
        raise TypeError("The image was received by another Predictor.")
    return image() if callable(image) else image
