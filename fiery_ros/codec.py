"""Decodes JPEG and PNG, once their headers have shown a size that is worth decoding."""

import io
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import JpegImagePlugin, PngImagePlugin

from fiery_ros import limits

START_OF_JPEG = b"\xff\xd8"
_NOT_WHOLE = "it is not a whole JPEG or PNG"


def check_header(data: bytes) -> None:
    """Raises `ValueError`, with the cause."""
    is_jpeg = data.startswith(START_OF_JPEG)
    header = JpegImagePlugin.JpegImageFile if is_jpeg else PngImagePlugin.PngImageFile
    try:
        size = header(io.BytesIO(data)).size
    except (OSError, SyntaxError) as error:
        raise ValueError(_NOT_WHOLE) from error
    if problem := limits.oversize(*size):
        raise ValueError(problem)


def decode(data: bytes, flags: int) -> NDArray[Any]:
    """Raises `ValueError`, with the cause."""
    check_header(data)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise ValueError(_NOT_WHOLE)
    return pixels
