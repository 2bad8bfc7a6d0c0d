"""Decodes JPEG, PNG and TIFF, once their headers have shown a size that is worth decoding."""

import io
import re
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from fiery_ros import limits

START_OF_JPEG = b"\xff\xd8"
_NOT_WHOLE = "it is not a whole JPEG, PNG or TIFF"
# By their first two bytes
_HEADERS: dict[bytes, type[ImageFile.ImageFile]] = {
    START_OF_JPEG: JpegImagePlugin.JpegImageFile,
    b"\x89P": PngImagePlugin.PngImageFile,
    **dict.fromkeys([b"II", b"MM"], TiffImagePlugin.TiffImageFile),
}
# What USB cameras do to every image: padding, and headers that bend the standard.
_HARMLESS = re.compile("extraneous bytes|Invalid SOS|unknown JFIF|Unknown Adobe")


def check_header(data: bytes) -> ImageFile.ImageFile:
    """Its size and mode, with nothing decoded. Raises `ValueError`, with the cause."""
    try:
        header = _HEADERS[data[:2]](io.BytesIO(data))
    except (KeyError, OSError, SyntaxError) as error:
        raise ValueError(_NOT_WHOLE) from error
    except Image.DecompressionBombError as error:  # Pillow's own limit, which is above ours
        raise ValueError(
            f"it is past the limit of {limits.IMAGE_PIXELS // 10**6} megapixels"
        ) from error
    if problem := limits.oversize(*header.size):
        raise ValueError(problem)
    return header


def decode(data: bytes, *, as_rgb: bool) -> NDArray[Any]:
    """Unless `as_rgb`, with the channels and depth that OpenCV would give. Raises `ValueError`."""
    check_header(data)
    if data.startswith(START_OF_JPEG):
        return _jpeg(data, as_rgb)
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION if as_rgb else cv2.IMREAD_UNCHANGED
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise ValueError(_NOT_WHOLE)
    return pixels


def _jpeg(data: bytes, as_rgb: bool) -> NDArray[np.uint8]:
    """Not OpenCV, which fills what a JPEG has lost with grey, and only prints a warning."""
    import simplejpeg  # Here, so that the GPU's benchmark and training run without it.

    is_grey = not as_rgb and simplejpeg.decode_jpeg_header(data, strict=False)[2] == "Gray"
    colours = "GRAY" if is_grey else "RGB" if as_rgb else "BGR"
    try:
        pixels = simplejpeg.decode_jpeg(data, colours)
    except ValueError as error:
        if not _HARMLESS.search(str(error)):
            raise ValueError(f"it is not a whole JPEG: {error}") from error
        pixels = simplejpeg.decode_jpeg(data, colours, strict=False)
    return np.asarray(pixels[..., 0] if is_grey else pixels)
