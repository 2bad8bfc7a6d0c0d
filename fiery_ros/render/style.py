"""What the cameras' and the bird's-eye pictures share. All are uint8 RGB."""

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Rgb
from fiery_ros.postprocess.vehicle import Vehicle

Colour = tuple[int, ...]

BACKGROUND, INK = (17, 21, 28), (225, 230, 238)
SUBPIXEL_BITS = 4


def colour_of(vehicle: Vehicle) -> Colour:
    return tuple(int(255 * channel) for channel in vehicle.colour)


def path_width_px(share: float) -> int:
    return 2 if share >= 0.5 else 1


def subpixels(points_px: NDArray[np.floating]) -> NDArray[np.int32]:
    return np.rint(points_px * (1 << SUBPIXEL_BITS)).astype(np.int32)


def line(picture: Rgb, points_px: NDArray[np.floating], colour: Colour, width_px: int) -> None:
    cv2.polylines(
        picture, [subpixels(points_px)], False, colour, width_px, cv2.LINE_AA, SUBPIXEL_BITS
    )


def write(picture: Rgb, text: str, at_px: tuple[int, int], colour: Colour = INK) -> None:
    cv2.putText(picture, text, at_px, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
