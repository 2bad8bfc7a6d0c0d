"""Turns a frame into what the encoder and the splat take."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.camera import Calibration, Exposure, Frame, Rgb
from fiery_ros.errors import FrameError
from fiery_ros.geometry import invert, level
from fiery_ros.model.config import ModelConfig


@dataclass(frozen=True)
class Views:
    """N images at the network's size. The ego frame is the base at the frame's time, level."""

    rgb: Tensor  # uint8 [N, 3, H, W]
    intrinsics: NDArray[np.float64]  # [N, 3, 3]
    ego_from_camera: NDArray[np.float64]  # [N, 4, 4]


def prepare(frame: Frame, config: ModelConfig, decoders: Executor) -> Views:
    """OpenCV decodes an image on one core and lets go of the GIL, so `decoders` share that work."""
    exposures = frame.exposures
    rgb = torch.empty(len(exposures), *config.image_hw, 3, dtype=torch.uint8).permute(0, 3, 1, 2)
    intrinsics = np.empty((len(exposures), 3, 3))
    for index, image in enumerate(decoders.map(_pinhole_image, exposures)):
        rgb[index], intrinsics[index] = _fit(image, exposures[index].camera.calibration, config)

    # Each camera's own ego pose makes up for the motion between the exposures.
    ego_from_odom = invert(level(frame.odom_from_base))
    extrinsics = [ego_from_odom @ e.odom_from_base @ e.camera.base_from_camera for e in exposures]
    return Views(rgb, intrinsics, np.stack(extrinsics))


def _pinhole_image(exposure: Exposure) -> Rgb:
    name, calibration = exposure.camera.name, exposure.camera.calibration
    image = np.asarray(exposure.image() if callable(exposure.image) else exposure.image)
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise FrameError(
            f"The image of {name} is {image.dtype} {list(image.shape)}: "
            "give uint8 RGB, [height, width, 3]."
        )
    if image.shape[:2] != (calibration.height, calibration.width):
        raise FrameError(
            f"The image of {name} is {image.shape[1]}x{image.shape[0]}, but its calibration is for "
            f"{calibration.width}x{calibration.height}: calibrate at the size of the images."
        )
    if calibration.fisheye or any(calibration.distortion):
        # At full size, so that the one antialiased resize comes last.
        return np.asarray(cv2.remap(image, *_undistortion_maps(calibration), cv2.INTER_LINEAR))
    return np.require(image, requirements=["C_CONTIGUOUS", "WRITEABLE"])  # As from_numpy wants.


@lru_cache(maxsize=16)
def _undistortion_maps(calibration: Calibration) -> tuple[cv2.typing.MatLike, cv2.typing.MatLike]:
    build = (cv2.fisheye if calibration.fisheye else cv2).initUndistortRectifyMap
    matrix, size = calibration.matrix, (calibration.width, calibration.height)
    whole, fraction = build(
        matrix, np.array(calibration.distortion), np.eye(3), matrix, size, cv2.CV_16SC2
    )
    return whole, fraction


def _fit(
    image: Rgb, calibration: Calibration, config: ModelConfig
) -> tuple[Tensor, NDArray[np.float64]]:
    """Resize and crop as in training. Other shapes keep their centre where training had it."""
    rows, columns = config.image_hw
    trained_rows, trained_columns = config.resized_hw
    scale = max(max(trained_columns, columns) / calibration.width, rows / calibration.height)
    height, width = round(calibration.height * scale), round(calibration.width * scale)
    top = min(max(config.top_crop_px + (height - trained_rows) // 2, 0), height - rows)
    left = (width - columns) // 2

    source = torch.from_numpy(image)[None].permute(0, 3, 1, 2)
    resized = F.interpolate(source, (height, width), mode="bilinear", antialias=True)
    fitted_from_source = np.array(
        [[width / calibration.width, 0, -left], [0, height / calibration.height, -top], [0, 0, 1]]
    )
    cropped = resized[0, :, top : top + rows, left : left + columns]
    return cropped, fitted_from_source @ calibration.matrix
