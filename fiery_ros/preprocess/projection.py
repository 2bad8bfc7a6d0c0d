"""Which rays and bearings a camera's image shows, through its lens's distortion."""

from collections.abc import Iterable
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Calibration, Camera

BEARINGS_RAD = np.linspace(0, 2 * np.pi, 1440, endpoint=False)
HORIZON = np.stack([np.cos(BEARINGS_RAD), np.sin(BEARINGS_RAD), 0 * BEARINGS_RAD], 1)
# A camera sees a bearing if it shows the road 50 m away, from 1.5 m above it.
_FAR_ROAD = HORIZON - (0, 0, 0.03)
# OpenCV's models end at 90 degrees from the axis.
_ANGLES_RAD = np.radians(np.arange(0, 88, 0.25))


def bearings_of(camera: Camera) -> NDArray[np.bool_]:
    """For each of `BEARINGS_RAD`, whether the whole image shows it."""
    return _is_in_image(camera.calibration, _FAR_ROAD @ camera.base_from_camera[:3, :3])


def width_deg(calibration: Calibration) -> float:
    """The field of view along the row of the optical axis."""
    return float(360 * _is_in_image(calibration, HORIZON[:, [1, 2, 0]]).mean())


def blind_sectors_deg(cameras: Iterable[Camera]) -> list[tuple[float, float]]:
    """Where each starts, and how wide it is."""
    seen = np.any([np.zeros_like(BEARINGS_RAD), *map(bearings_of, cameras)], axis=0)
    starts = np.flatnonzero(np.roll(seen, 1) & ~seen) if seen.any() else np.zeros(1, int)
    widths = (int(np.roll(seen, -start).argmax()) or len(seen) for start in starts)
    degrees = 360 / len(seen)
    return [(start * degrees, width * degrees) for start, width in zip(starts, widths, strict=True)]


def _is_in_image(calibration: Calibration, rays: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For `[..., 3]` in the camera's axes."""
    shown = is_within_model(calibration, rays)
    if shown.any():
        pixels, size = _pixels(calibration, rays[shown]), (calibration.width, calibration.height)
        shown[shown.copy()] = ((pixels > -0.5) & (pixels + 0.5 < size)).all(1)
    return shown


def is_within_model(calibration: Calibration, rays: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Further out, a distortion's polynomial folds rays back into the image."""
    return np.asarray(
        rays[..., 2] > np.linalg.norm(rays, axis=-1) * np.cos(_reach_rad(calibration))
    )


@lru_cache(maxsize=16)
def _reach_rad(calibration: Calibration) -> float:
    rays = np.stack([np.sin(_ANGLES_RAD), 0 * _ANGLES_RAD, np.cos(_ANGLES_RAD)], 1)
    moves_out = np.diff(_pixels(calibration, rays)[:, 0]) > 0
    return float(_ANGLES_RAD[np.append(moves_out, False).argmin()])


def _pixels(calibration: Calibration, rays: NDArray[np.float64]) -> NDArray[np.float64]:
    project, still = (cv2.fisheye if calibration.fisheye else cv2).projectPoints, np.zeros(3)
    lens = calibration.matrix, np.array(calibration.distortion)
    return np.asarray(project(rays[None], still, still, *lens)[0]).reshape(-1, 2)
