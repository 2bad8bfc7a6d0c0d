"""Turns a frame into what the encoder and the splat take."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from threading import Semaphore

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.camera import Calibration, Exposure, Frame, Image, ImageSource
from fiery_ros.errors import ImageError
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
    def of(cls, frame: Frame, fitted: Sequence[Fitted | None]) -> "Views":
        """`fitted` has None for an exposure that is left out."""
        rgbs, intrinsics = zip(*filter(None, fitted), strict=True)
        rgb = torch.stack([image.permute(1, 2, 0) for image in rgbs]).permute(0, 3, 1, 2)
        # Each camera's own ego pose makes up for the motion between the exposures.
        ego_from_odom, exposures = (
            invert(level(frame.odom_from_base)),
            compress(frame.exposures, fitted),
        )
        mounts = [ego_from_odom @ e.odom_from_base @ e.camera.base_from_camera for e in exposures]
        return cls(rgb, np.stack(intrinsics), np.stack(mounts))


# Hears a camera's name, and why its image is left out.
OnUnreadable = Callable[[str, ImageError], None]


def refuse(_: str, error: ImageError) -> None:
    raise error


class Preparer:
    """On the CPU, where an image is left alone until a forecast needs it."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        # Lasting threads: new ones would each leave freed images in another malloc arena.
        self._decoders = ThreadPoolExecutor(torch.get_num_threads(), "decode")

    def receive(self, name: str, calibration: Calibration, image: ImageSource) -> ImageSource:
        return image

    def prepare(self, frame: Frame, on_unreadable: OnUnreadable = refuse) -> Views:
        """Raises `ImageError` if no image can be read."""
        fitted: list[Fitted | None] = []
        for exposure, finish in zip(
            frame.exposures, [*map(self._begin, frame.exposures)], strict=True
        ):
            try:
                fitted.append(finish())
            except ImageError as error:
                on_unreadable(exposure.camera.name, error)
                fitted.append(None)
                if len(fitted) == len(frame.exposures) and not any(fitted):
                    raise
        return Views.of(frame, fitted)

    def _begin(self, exposure: Exposure) -> Callable[[], Fitted]:
        """A decoder takes one core and lets go of the GIL. The resize uses every core itself."""
        name, calibration = exposure.camera.name, exposure.camera.calibration
        started = [
            self._decoders.submit(
                lambda: pinhole_image(name, calibration, read_source(exposure.image))
            )
        ]
        return lambda: fit(*started.pop().result(), self._config)  # Which frees the whole image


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

    def _begin(self, exposure: Exposure) -> Callable[[], Fitted]:
        started = self._start(exposure.camera.name, exposure.camera.calibration, exposure.image)

        def finish() -> Fitted:
            rgb, _ = fitted = started.result()
            # Or the fitter's stream could reuse it before ours has read it.
            rgb.record_stream(torch.cuda.current_stream(rgb.device))
            return fitted

        return finish

    def _start(self, name: str, calibration: Calibration, image: ImageSource) -> Future[Fitted]:
        if isinstance(image, Future):
            return image
        return self._decoders.submit(lambda: self._fit(name, calibration, read_source(image)))


def read_source(image: ImageSource) -> Image:
    if isinstance(image, Future):
        raise TypeError("The image was received by another Predictor.")
    return image() if callable(image) else image
