"""Fits one image to the network, on the CPU: decode, undistort, resize, crop."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.camera import Calibration, Image, Rgb
from fiery_ros.codec import decode
from fiery_ros.errors import FrameError, ImageError, first_line
from fiery_ros.geometry import Pose
from fiery_ros.model.config import ModelConfig

_Maps = tuple[cv2.typing.MatLike, cv2.typing.MatLike]


class Fitted(NamedTuple):
    rgb: Tensor  # uint8 [3, H, W]
    intrinsics: NDArray[np.float64]
    camera_from_view: Pose = np.eye(4)
    columns_px: tuple[float, float] | None = None  # Those with pixels, if not all


def decoded(name: str, image: Image) -> Rgb:
    if isinstance(image, bytes):
        try:
            return decode(image, as_rgb=True)
        except (ValueError, cv2.error) as error:
            raise ImageError(
                f"Cannot read the image of {name} ({first_line(error)}): check its source."
            ) from error
    rgb = np.asarray(image)
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise FrameError(
            f"The image of {name} is {rgb.dtype} {list(rgb.shape)}: "
            "give uint8 RGB, [height, width, 3], or a JPEG as bytes."
        )
    return np.require(rgb, requirements=["C_CONTIGUOUS", "WRITEABLE"])  # As from_numpy wants.


def calibration_for(name: str, calibration: Calibration, height: int, width: int) -> Calibration:
    """An image of the calibration's shape, to a pixel, is its view at another size."""
    if (height, width) == (calibration.height, calibration.width):
        return calibration
    if abs(calibration.height * width / calibration.width - height) < 1:
        return calibration.scaled(width, height)
    raise FrameError(
        f"The image of {name} is {width}x{height}, but its calibration is for "
        f"{calibration.width}x{calibration.height}: calibrate at the size of the images."
    )


def raw_image(name: str, calibration: Calibration, image: Image) -> tuple[Tensor, Calibration]:
    """uint8 `[3, height, width]`, and the calibration at that size."""
    rgb = decoded(name, image)
    calibration = calibration_for(name, calibration, *rgb.shape[:2])
    return torch.from_numpy(rgb).permute(2, 0, 1), calibration


def pinhole_image(name: str, calibration: Calibration, image: Image) -> tuple[Tensor, Calibration]:
    rgb, calibration = raw_image(name, calibration, image)
    return undistorted(rgb, calibration), calibration


def undistorted(rgb: Tensor, calibration: Calibration) -> Tensor:
    """At full size, so that the one antialiased resize comes last."""
    if not calibration.distorts:
        return rgb
    maps = _fixed_point_maps(calibration)
    pixels = cv2.remap(rgb.permute(1, 2, 0).numpy(), *maps, cv2.INTER_LINEAR)
    return torch.from_numpy(pixels).permute(2, 0, 1)


def sample_points(
    calibration: Calibration,
    view_from_camera: NDArray[np.float64],
    intrinsics: NDArray[np.float64],
    size_hw: tuple[int, int],
) -> NDArray[np.float32]:
    """Where each pixel of a pinhole view lies in the camera's image, for `grid_sample`."""
    maps = _maps(calibration, view_from_camera, intrinsics, size_hw, cv2.CV_32FC1)
    size = np.array([calibration.width, calibration.height], np.float32)
    return np.asarray((2 * np.stack(maps, -1)[None] + 1) / size - 1, np.float32)


@lru_cache(maxsize=16)
def _fixed_point_maps(calibration: Calibration) -> _Maps:
    size_hw = calibration.height, calibration.width
    return _maps(calibration, np.eye(3), calibration.matrix, size_hw, cv2.CV_16SC2)


def _maps(
    calibration: Calibration,
    view_from_camera: NDArray[np.float64],
    intrinsics: NDArray[np.float64],
    size_hw: tuple[int, int],
    kind: int,
) -> _Maps:
    build = (cv2.fisheye if calibration.fisheye else cv2).initUndistortRectifyMap
    lens = calibration.matrix, np.array(calibration.distortion)
    first, second = build(*lens, view_from_camera, intrinsics, size_hw[::-1], kind)
    return first, second


class Placement(NamedTuple):
    """The size that an image is resized to, and the corner of the network's crop in that."""

    height: int
    width: int
    top: int
    left: int

    @classmethod
    def of(cls, calibration: Calibration, config: ModelConfig) -> "Placement":
        """As in training. Other shapes keep their centre where training had it."""
        rows, columns = config.image_hw
        trained_rows, trained_columns = config.resized_hw
        scale = max(max(trained_columns, columns) / calibration.width, rows / calibration.height)
        height, width = round(calibration.height * scale), round(calibration.width * scale)
        top = min(max(config.top_crop_px + (height - trained_rows) // 2, 0), height - rows)
        return cls(height, width, top, (width - columns) // 2)

    def intrinsics(self, calibration: Calibration) -> NDArray[np.float64]:
        across, down = self.width / calibration.width, self.height / calibration.height
        fitted_from_source = np.array([[across, 0, -self.left], [0, down, -self.top], [0, 0, 1]])
        return np.asarray(fitted_from_source @ calibration.matrix)


def fit(pinhole: Tensor, calibration: Calibration, config: ModelConfig) -> Fitted:
    rows, columns = config.image_hw
    height, width, top, left = placement = Placement.of(calibration, config)
    cropped = resized(pinhole, height, width)[:, top : top + rows, left : left + columns]
    rgb = cropped.round().byte() if cropped.is_floating_point() else cropped
    return Fitted(rgb, placement.intrinsics(calibration))


def resized(rgb: Tensor, height: int, width: int) -> Tensor:
    source = rgb.permute(1, 2, 0)[None].permute(0, 3, 1, 2)  # Strides that say channels-last.
    return F.interpolate(source, (height, width), mode="bilinear", antialias=True)[0]
