"""Turns a frame into what the encoder and the splat take."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from threading import Semaphore
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.camera import Calibration, Camera, Frame, Image, ImageSource, Rgb
from fiery_ros.errors import FrameError, ImageError
from fiery_ros.geometry import invert, level
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.training_rig import TrainingRig
from fiery_ros.preprocess.fitting import Fitted, fit
from fiery_ros.preprocess.pixels import raw_image, read_source, undistorted
from fiery_ros.preprocess.resampling import Resampler
from fiery_ros.preprocess.views import PLAIN, Treatment, View

# Images that `receive` may have waiting. Past that, the machine is too slow to prepare them all.
_BACKLOG = 12
_CPU = torch.device("cpu")

_log = logging.getLogger(__name__)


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


class _Reduced(NamedTuple):
    by: "Preparer"
    fitted: Fitted | None  # For a camera that is like the training rig's
    shrunk: Tensor | None  # For one that is resampled


class Preparer:
    """On the CPU. Cameras unlike those of the training `rig` are resampled."""

    def __init__(
        self, config: ModelConfig, rig: TrainingRig = TrainingRig(), device: torch.device = _CPU
    ) -> None:
        self._config = config
        self._resampler = Resampler(rig, config, device) if rig.cameras else None
        self.treatments: dict[str, Treatment] = {}  # The latest, by camera
        self._said: set[str] = set()
        # Lasting threads: new ones would each leave freed images in another malloc arena.
        self._workers = ThreadPoolExecutor(torch.get_num_threads(), "prepare")
        self._room = Semaphore(_BACKLOG)

    def receive(self, name: str, calibration: Calibration, image: ImageSource) -> ImageSource:
        """Reduces an image in each way that its mount, which is not yet known, may call for."""
        if not self._room.acquire(blocking=False):
            return image
        # The caller may reuse an array once `add` returns, which does not wait for this.
        owned = image.copy() if isinstance(image, np.ndarray) else image
        to_fit = not self._resampler or self._resampler.chooser.knows_lens(calibration)
        started = self._start(name, calibration, owned, to_fit, to_shrink=True)
        started.add_done_callback(lambda _: self._room.release())
        time.sleep(0)  # Hands the GIL over, or the worker could not begin for milliseconds.
        return started

    def prepare(self, frame: Frame, on_unreadable: OnUnreadable = refuse) -> Views:
        """Raises `ImageError` if no image can be read."""
        cameras = [exposure.camera for exposure in frame.exposures]
        treatments = self._treat(cameras, frame.base_height_m)
        started = [
            None
            if t.is_left_out
            else self._start(c.name, c.calibration, e.image, not t.views, bool(t.views))
            for c, e, t in zip(cameras, frame.exposures, treatments, strict=True)
        ]
        fitted: list[list[Fitted]] = []
        failure = ""
        for camera, reduced, (_, views, _) in zip(cameras, started, treatments, strict=True):
            try:
                fitted.append(self._finish(camera, reduced, views) if reduced else [])
            except ImageError as error:
                on_unreadable(camera.name, error)
                fitted.append([])
                failure = str(error)
        if not any(fitted):
            if failure:
                raise ImageError(failure)
            raise FrameError(f"No camera can be used. {cameras[0].name} {treatments[0].words}.")
        return Views.of(frame, fitted)

    def _treat(self, cameras: Sequence[Camera], base_height_m: float) -> list[Treatment]:
        if not self._resampler:
            return [PLAIN] * len(cameras)
        treatments = self._resampler.chooser(cameras, base_height_m)
        for camera, treatment in zip(cameras, treatments, strict=True):
            self.treatments[camera.name], text = treatment, f"{camera.name} {treatment.words}."
            if treatment is not PLAIN and text not in self._said:
                self._said.add(text)
                _log.log(logging.WARNING if treatment.is_fault else logging.INFO, text)
        return treatments

    def _start(
        self, name: str, calibration: Calibration, image: ImageSource, to_fit: bool, to_shrink: bool
    ) -> Future[_Reduced]:
        """Decoding and resizing each take one core, and let go of the GIL."""

        def reduce() -> _Reduced:
            fitted = shrunk = None
            with self._pixels(name, calibration, read_source(image)) as (rgb, at_size):
                if to_fit:
                    fitted = fit(self._undistorted(rgb, at_size), at_size, self._config)
                if to_shrink and self._resampler:
                    shrunk = self._resampler.shrink(rgb, at_size)
            return _Reduced(self, fitted, shrunk)

        return image if isinstance(image, Future) else self._workers.submit(reduce)

    def _finish(
        self, camera: Camera, started: Future[_Reduced], views: Sequence[View] | None
    ) -> list[Fitted]:
        if isinstance(started.exception(), FrameError):
            # The future's own error would tie the frame's images into a cycle, and keep them.
            raise copy(cast(FrameError, started.exception()))
        by, fitted, shrunk = started.result()
        if by is self and views is None and fitted:
            self._claim(fitted.rgb)
            return [fitted]
        if by is self and views is not None and self._resampler and shrunk is not None:
            self._claim(shrunk)
            return self._resampler.look(shrunk, camera.calibration, views)
        raise FrameError(
            f"The image of {camera.name} was received by another Predictor, or with another lens "
            "than its frame has."
        )

    # A GPU has its own way for these three. Its pixels are a tensor, where these are an array.

    def _pixels(
        self, name: str, calibration: Calibration, image: Image
    ) -> AbstractContextManager[tuple[Any, Calibration]]:
        return nullcontext(raw_image(name, calibration, image))

    def _undistorted(self, rgb: Any, calibration: Calibration) -> Rgb | Tensor:
        return undistorted(rgb, calibration)

    def _claim(self, rgb: Tensor) -> None:
        """Before this thread reads what a worker has made."""
