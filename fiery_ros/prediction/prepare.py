"""Turns a frame into what the encoder and the splat take."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from threading import Semaphore
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.camera import Calibration, Camera, Frame, Image, ImageSource, Rgb
from fiery_ros.errors import FrameError, ImageError
from fiery_ros.geometry import invert, level
from fiery_ros.model.config import ModelConfig
from fiery_ros.prediction.fitting import Fitted, fit
from fiery_ros.prediction.pixels import pinhole_image, raw_image, read_source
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


# To the network's image, or to the smaller one that the resampler looks at.
Reduce = Callable[[str, Calibration, Image], Fitted | Tensor]


class _Reduced(NamedTuple):
    image: Image
    reduce: Reduce
    result: Fitted | Tensor


class Preparer:
    """On the CPU. Cameras unlike those of the training `rig` are resampled."""

    def __init__(
        self, config: ModelConfig, rig: Sequence[Camera] = (), device: torch.device = _CPU
    ) -> None:
        self._config = config
        self._resampler = Resampler(rig, config, device) if rig else None
        # Lasting threads: new ones would each leave freed images in another malloc arena.
        self._workers = ThreadPoolExecutor(torch.get_num_threads(), "prepare")
        self._room = Semaphore(_BACKLOG)
        self._reduce_of: dict[str, Reduce] = {}  # What each camera's last image needed

    def receive(self, name: str, calibration: Calibration, image: ImageSource) -> ImageSource:
        """Starts on an image before its mount is known, so that a frame waits for its last only."""
        if not self._room.acquire(blocking=False):
            return image
        # The caller may reuse an array once `add` returns, which does not wait for this.
        owned = image.copy() if isinstance(image, np.ndarray) else image
        started = self._start(self._reduce_of.get(name, self._fit), name, calibration, owned)
        started.add_done_callback(lambda _: self._room.release())
        time.sleep(0)  # Hands the GIL over, or the worker could not begin for milliseconds.
        return started

    def prepare(self, frame: Frame, on_unreadable: OnUnreadable = refuse) -> Views:
        """Raises `ImageError` if no image can be read."""
        cameras = [exposure.camera for exposure in frame.exposures]
        chosen = self._resampler.views_of(cameras) if self._resampler else [None] * len(cameras)
        for camera, views in zip(cameras, chosen, strict=True):
            self._reduce_of[camera.name] = self._fit if views is None else self._shrink
        started = [
            self._start(self._reduce_of[c.name], c.name, c.calibration, exposure.image)
            for c, exposure in zip(cameras, frame.exposures, strict=True)
        ]
        fitted: list[list[Fitted]] = []
        failure = ""
        for camera, views in zip(cameras, chosen, strict=True):
            try:
                fitted.append(self._finish(camera, started.pop(0).result(), views))
            except ImageError as error:
                on_unreadable(camera.name, error)
                fitted.append([])
                failure = str(error)
        if not any(fitted):
            if failure:
                raise ImageError(failure)
            raise FrameError("No camera shows the far road: check their mounts and tilts.")
        return Views.of(frame, fitted)

    def _start(
        self, reduce: Reduce, name: str, calibration: Calibration, source: ImageSource
    ) -> Future[_Reduced]:
        """Decoding and resizing each take one core, and let go of the GIL."""

        def work() -> _Reduced:
            image = read_source(source)
            return _Reduced(image, reduce, reduce(name, calibration, image))

        return source if isinstance(source, Future) else self._workers.submit(work)

    def _finish(self, camera: Camera, reduced: _Reduced, views: list[View] | None) -> list[Fitted]:
        needed, result = self._fit if views is None else self._shrink, reduced.result
        if reduced.reduce != needed:  # `receive` has guessed wrong.
            result = needed(camera.name, camera.calibration, reduced.image)
        self._claim(result.rgb if isinstance(result, Fitted) else result)
        if isinstance(result, Fitted):
            return [result]
        assert self._resampler and views is not None
        return self._resampler.look(result, camera.calibration, views)

    def _fit(self, name: str, calibration: Calibration, image: Image) -> Fitted:
        with self._pixels(name, calibration, image, undistort=True) as pixels:
            return fit(*pixels, self._config)

    def _shrink(self, name: str, calibration: Calibration, image: Image) -> Tensor:
        assert self._resampler
        with self._pixels(name, calibration, image, undistort=False) as pixels:
            return self._resampler.shrink(*pixels)

    # A GPU has its own way for these two.

    def _pixels(
        self, name: str, calibration: Calibration, image: Image, *, undistort: bool
    ) -> AbstractContextManager[tuple[Rgb | Tensor, Calibration]]:
        return nullcontext((pinhole_image if undistort else raw_image)(name, calibration, image))

    def _claim(self, rgb: Tensor) -> None:
        """Before this thread reads what a worker has made."""
