"""Gets an image's pixels, on the CPU: decode, check against the calibration, undistort."""

from concurrent.futures import Future
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Calibration, Exposure, Image, ImageSource, Rgb
from fiery_ros.codec import decode
from fiery_ros.errors import FrameError, ImageError, first_line

_Maps = tuple[cv2.typing.MatLike, cv2.typing.MatLike]


def read_source(image: ImageSource) -> Image:
    assert not isinstance(image, Future), "Only a preparer knows what it has received."
    return image() if callable(image) else image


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
    return np.require(rgb, requirements=["C_CONTIGUOUS", "WRITEABLE"])  # As PyTorch wants.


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


def raw_image(name: str, calibration: Calibration, image: Image) -> tuple[Rgb, Calibration]:
    """With the calibration at its size."""
    rgb = decoded(name, image)
    return rgb, calibration_for(name, calibration, *rgb.shape[:2])


def undistorted(rgb: Rgb, calibration: Calibration) -> Rgb:
    """At full size, so that the one antialiased resize comes last."""
    if not calibration.distorts:
        return rgb
    return np.asarray(cv2.remap(rgb, *_fixed_point_maps(calibration), cv2.INTER_LINEAR))


def pinhole_image(name: str, calibration: Calibration, image: Image) -> tuple[Rgb, Calibration]:
    rgb, calibration = raw_image(name, calibration, image)
    return undistorted(rgb, calibration), calibration


def pinhole_image_of(exposure: Exposure) -> tuple[Rgb, Calibration]:
    camera = exposure.camera
    return pinhole_image(camera.name, camera.calibration, read_source(exposure.image))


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
