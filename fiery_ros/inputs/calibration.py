"""CameraInfo messages to calibrations."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from fiery_ros.camera import Calibration
from fiery_ros.errors import FrameError
from fiery_ros.inputs.topics import CameraTopics
from fiery_ros.message_fields import Message

_PINHOLE_MODELS = ("", "plumb_bob", "rational_polynomial")
_FISHEYE_MODELS = ("equidistant", "fisheye")


def read_calibration(
    camera: CameraTopics, info: Message, image_wh: tuple[int, int] = (0, 0)
) -> Calibration:
    """The images as they arrive: P if rectified, else K and D, after ROI and binning.

    `image_wh` stands in for a size that the driver has left at zero.
    """
    try:
        return _read(info, camera.rectified, image_wh)
    except FrameError as error:
        raise FrameError(f"{camera.info} is unusable. {error}") from error


def baseline_m(info: Message | None) -> NDArray[np.float64]:
    """From a stereo pair's first camera to this one, in optical axes. Zero for any other camera."""
    p = np.reshape(info.p, (3, 4)) if info else np.zeros((3, 4))
    if not (p[0, 0] and p[1, 1] and np.isfinite(p).all()):
        return np.zeros(3)
    return np.array([-p[0, 3] / p[0, 0], -p[1, 3] / p[1, 1], 0])


def rectified_from_raw(info: Message | None) -> NDArray[np.float64]:
    """R, which many drivers leave at zero."""
    r = np.reshape(info.r, (3, 3)) if info else np.eye(3)
    is_rotation = np.allclose(r @ r.T, np.eye(3), atol=0.01) and np.linalg.det(r) > 0
    return np.asarray(Rotation.from_matrix(r).as_matrix()) if is_rotation else np.eye(3)


def _read(info: Message, rectified: bool, image_wh: tuple[int, int]) -> Calibration:
    k, p = np.reshape(info.k, (3, 3)), np.reshape(info.p, (3, 4))
    preferred, other = (p, k) if rectified else (k, p)
    matrix = preferred if preferred[0, 0] else other

    model = "" if rectified else info.distortion_model
    distortion = () if rectified else tuple(info.d)
    fisheye = model in _FISHEYE_MODELS
    if fisheye:
        distortion = distortion if any(distortion[4:]) else (*distortion, 0, 0, 0, 0)[:4]
    elif not any(distortion):
        distortion = ()
    elif model not in _PINHOLE_MODELS:
        raise FrameError(f"The distortion model {model!r} is not supported: rectify the images.")

    roi, bin_x, bin_y = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
    return Calibration(
        width=(roi.width or info.width) // bin_x or image_wh[0],
        height=(roi.height or info.height) // bin_y or image_wh[1],
        fx=float(matrix[0, 0]) / bin_x,
        fy=float(matrix[1, 1]) / bin_y,
        cx=float(matrix[0, 2] - roi.x_offset) / bin_x,
        cy=float(matrix[1, 2] - roi.y_offset) / bin_y,
        distortion=distortion,
        fisheye=fisheye,
    )
