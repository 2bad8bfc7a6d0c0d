"""A rig from above: each camera's place and field of view, and the bearings that none covers."""

from collections.abc import Sequence
from colorsys import hsv_to_rgb

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Camera, Rgb
from fiery_ros.preprocess.projection import BEARINGS_RAD, bearings_of
from fiery_ros.render import style

_SIZE_PX, _LINE_PX = 720, 20
_BLIND = (235, 70, 70)


def rig_from_above(cameras: Sequence[Camera]) -> Rgb:
    reach_m = 2 + 2 * max(np.hypot(*camera.base_from_camera[:2, 3]) for camera in cameras)
    px_per_m = _SIZE_PX / (3.3 * reach_m)
    around = np.stack([np.cos(BEARINGS_RAD), np.sin(BEARINGS_RAD)], 1)
    picture = np.full(
        (_SIZE_PX + _LINE_PX * (len(cameras) + 2), _SIZE_PX, 3), style.BACKGROUND, "u1"
    )

    def pixels(base_m: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.asarray(_SIZE_PX / 2 - base_m[..., ::-1] * px_per_m, np.float64)

    seen = np.array([*map(bearings_of, cameras)])
    for row, (camera, bearings) in enumerate(zip(cameras, seen, strict=True)):
        colour = tuple(round(255 * part) for part in hsv_to_rgb(row / len(cameras), 0.6, 1))
        place_m = camera.base_from_camera[:2, 3]
        fan = style.subpixels(pixels(np.vstack([place_m, place_m + reach_m * around[bearings]])))
        filled, hull = picture.copy(), cv2.convexHull(fan)
        cv2.fillConvexPoly(filled, hull, colour, cv2.LINE_AA, style.SUBPIXEL_BITS)
        cv2.addWeighted(filled, 0.3, picture, 0.7, 0, picture)
        style.line(picture, pixels(np.stack([place_m] * 2)), colour, 9)
        style.write(picture, camera.name, (10, _SIZE_PX + _LINE_PX * row), colour)
    for blind_px in pixels(1.55 * reach_m * around[~seen.any(0)]):
        style.line(picture, np.stack([blind_px] * 2), _BLIND, 5)
    style.line(picture, pixels(np.array([[0, 0.2], [1.0, 0], [0, -0.2], [0, 0.2]])), style.INK, 2)
    legend = "white: 1 m forward from the base frame   red: no camera looks there"
    style.write(picture, legend, (10, len(picture) - _LINE_PX))
    return picture
