"""What the cameras' and the bird's-eye pictures share. All are uint8 RGB."""

from colorsys import hsv_to_rgb

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Rgb
from fiery_ros.prediction.result import Vehicle

Colour = tuple[int, ...]

BACKGROUND, INK = (17, 21, 28), (225, 230, 238)
SUBPIXEL_BITS = 4
_STANDING = np.array([150, 165, 185])
_CREEPING_MPS, _MOVING_MPS = 0.5, 2.0


def colour_of(vehicle: Vehicle) -> Colour:
    """By where it is heading, and grey if it stands. Its id would change with every frame."""
    east, north = np.nan_to_num(vehicle.velocity_mps[:2])
    vivid = 255 * np.array(hsv_to_rgb((np.arctan2(north, east) / (2 * np.pi) + 0.1) % 1, 0.75, 1))
    share = np.interp(np.hypot(east, north), [_CREEPING_MPS, _MOVING_MPS], [0, 1])
    return tuple((_STANDING + share * (vivid - _STANDING)).astype(int).tolist())


def subpixels(points_px: NDArray[np.floating]) -> NDArray[np.int32]:
    return np.rint(points_px * (1 << SUBPIXEL_BITS)).astype(np.int32)


def line(picture: Rgb, points_px: NDArray[np.floating], colour: Colour, width_px: int) -> None:
    cv2.polylines(
        picture, [subpixels(points_px)], False, colour, width_px, cv2.LINE_AA, SUBPIXEL_BITS
    )


def write(picture: Rgb, text: str, at_px: tuple[int, int], colour: Colour = INK) -> None:
    cv2.putText(picture, text, at_px, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
