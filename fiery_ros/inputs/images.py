"""Image and CompressedImage messages to RGB arrays, or to JPEGs that a GPU can decode."""

import re
from collections.abc import Callable
from threading import Lock
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros import limits
from fiery_ros.camera import Image, Rgb
from fiery_ros.codec import START_OF_JPEG, check_header, decode
from fiery_ros.errors import ImageError
from fiery_ros.message_fields import Message, frame_name, header_of

Pixels = NDArray[Any]

_MISFIT = "its data does not fit its width, height and step"
# Per encoding without its bit depth: channels, and OpenCV's conversion to RGB.
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGRBG2RGB),
}
# Per encoding: bytes per channel, channels, conversion.
_ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{8 * size}": (size, *_LAYOUTS[name]) for name in _LAYOUTS for size in (1, 2)},
    "8UC3": (1, *_LAYOUTS["bgr"]),
    "8UC4": (1, *_LAYOUTS["bgra"]),
    "8UC1": (1, *_LAYOUTS["mono"]),
    "16UC3": (2, *_LAYOUTS["bgr"]),
    "16UC4": (2, *_LAYOUTS["bgra"]),
    **dict.fromkeys(["yuv422", "uyvy"], (1, 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], (1, 2, cv2.COLOR_YUV2RGB_YUY2)),
}
# Full-size brightness, then colour at half the size each way.
_TWO_PLANES = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
# BT.601 at video levels, as OpenCV converts the other YUV encodings. It has no NV24.
_RGB_FROM_YUV = np.array(
    [[1.164, 0, 1.596, -222.9], [1.164, -0.391, -0.813, 135.5], [1.164, 2.018, 0, -276.9]]
)


class ImageFormat(NamedTuple):
    frame: str
    encoding: str
    width: int
    height: int

    @property
    def is_grey(self) -> bool:
        return self.encoding.startswith(("mono", "8UC1"))

    @property
    def is_measurement(self) -> bool:
        return bool(re.match(r"16UC1|\d+[SF]C|.*compressedDepth", self.encoding))


def format_of(message: Message) -> ImageFormat | None:
    """Decodes nothing. None if it is too damaged to tell."""
    frame = frame_name(header_of(message).frame_id)
    if not hasattr(message, "format"):
        return ImageFormat(frame, message.encoding, message.width, message.height)
    declared = ImageFormat(frame, message.format, 0, 0)
    try:
        header = check_header(bytes(message.data))
    except ValueError:
        return declared if declared.is_measurement else None
    is_grey = len(header.getbands()) == 1 and header.mode != "P" and "bayer" not in message.format
    encoding = "mono" if is_grey and not declared.is_measurement else message.format
    return ImageFormat(frame, encoding, *header.size)


class BitDepth:
    """How many of its 16 bits a camera uses. That never falls, as a dark image uses fewer."""

    def __init__(self) -> None:
        self._bits, self._lock = 8, Lock()

    def to_8_bits(self, pixels: Pixels) -> Pixels:
        if pixels.itemsize == 1:
            return pixels
        used = int(pixels.max()).bit_length()
        with self._lock:  # Sensors have an even number.
            bits = self._bits = max(self._bits, used + used % 2)
        return (pixels >> (bits - 8)).astype(np.uint8)


def read_image(
    topic: str,
    message: Message,
    pixels_of: Callable[[Message], Pixels],
    depth: BitDepth | None = None,
) -> Image:
    """`pixels_of` gives a raw image's array, as `unpack_pixels` does. `depth` is the camera's."""
    depth = depth or BitDepth()
    try:
        if hasattr(message, "pts") or hasattr(message, "timestamp"):
            raise ValueError("its video is neither H.264 nor H.265")
        if hasattr(message, "format"):
            return _read_compressed(message, depth)
        if problem := limits.oversize(message.width, message.height):
            raise ValueError(problem)
        if message.encoding.lower() in _TWO_PLANES:
            return _read_two_planes(message)
        if message.encoding.lower() == "nv24":
            return _read_nv24(message)
        _check_layout(message)
        return to_rgb(depth.to_8_bits(pixels_of(message)), message.encoding)
    except (ValueError, cv2.error) as error:
        cause = error.err if isinstance(error, cv2.error) else error
        raise ImageError(f"Cannot read an image on {topic} ({cause}): check its source.") from error


def to_rgb(pixels: Pixels, encoding: str) -> Rgb:
    conversion = _ENCODINGS[encoding][2]
    return np.asarray(pixels if conversion is None else cv2.cvtColor(pixels, conversion))


def unpack_pixels(message: Message) -> Pixels:
    """A view of a raw image, `[height, width, channels]`, without the padding of its rows."""
    size, channels, _ = _ENCODINGS[message.encoding]
    return np.ndarray(
        (message.height, message.width, channels),
        f"{'>' if message.is_bigendian else '<'}u{size}",
        message.data,
        strides=(message.step, channels * size, size),
    )


def is_plain(message: Message) -> bool:
    """Whether cv_bridge reads this raw image right.

    It shears rows padded by part of a pixel, fails on big-endian data under NumPy 2, and lacks the
    newer names of YUV.
    """
    size, channels, _ = _ENCODINGS[message.encoding]
    whole_pixels = message.step % (size * channels) == 0
    return whole_pixels and not message.is_bigendian and message.encoding not in ("uyvy", "yuyv")


def _check_layout(message: Message) -> None:
    if message.encoding not in _ENCODINGS:
        raise ValueError(f"its encoding {message.encoding!r} is not supported")
    size, channels, _ = _ENCODINGS[message.encoding]
    row_bytes = message.width * channels * size
    if not 0 < row_bytes <= message.step or len(message.data) < message.height * message.step:
        raise ValueError(_MISFIT)


def _read_two_planes(message: Message) -> Rgb:
    """Drivers count the colour plane in `height`, in `step`, or in neither."""
    rows, step = message.height * 3 // 2, message.step
    if len(message.data) < rows * step:
        rows, step = (
            (rows, step * 2 // 3) if 2 * step >= 3 * message.width else (message.height, step)
        )
    if not 0 < message.width <= step or len(message.data) < rows * step:
        raise ValueError(_MISFIT)
    planes = np.ndarray((rows, message.width), np.uint8, message.data, strides=(step, 1))
    return np.asarray(cv2.cvtColor(planes, _TWO_PLANES[message.encoding.lower()]))


def _read_nv24(message: Message) -> Rgb:
    """Brightness, then rows of U and V that are twice as long. `step` may count both planes."""
    height, width = message.height, message.width
    step = len(message.data) // max(3 * height, 1)
    if not 0 < width <= step:
        raise ValueError(_MISFIT)
    luma = np.ndarray((height, width), np.uint8, message.data, strides=(step, 1))
    chroma = np.ndarray((height, width, 2), np.uint8, message.data, height * step, (2 * step, 2, 1))
    return np.asarray(cv2.transform(np.dstack([luma, chroma]), _RGB_FROM_YUV))


def _read_compressed(message: Message, depth: BitDepth) -> Image:
    # image_transport writes "<source encoding>; <codec> compressed <encoding given to the codec>".
    # A TIFF has the source's channels as they are.
    bayer = re.match(r"bayer_(rggb|bggr|gbrg|grbg)", message.format)
    order = (
        "rgb" if re.search(r"compressed rgb|^rgb.*; tiff compressed *$", message.format) else "bgr"
    )
    data = bytes(message.data)
    if data.startswith(START_OF_JPEG) and order == "bgr" and not bayer:
        return data
    pixels = decode(data, as_rgb=False)
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"its pixels are {pixels.dtype}")
    pixels = depth.to_8_bits(pixels)
    if pixels.ndim == 2:
        return to_rgb(pixels, f"{bayer[0]}8" if bayer else "mono8")
    return to_rgb(pixels, f"{order}{'a' * (pixels.shape[2] == 4)}8")
