"""One red patch in each raw encoding."""

import numpy as np

RED = {"r": 200, "g": 30, "b": 60}
RGB = np.full((8, 8, 3), [*RED.values()], np.uint8)
BGR = RGB[..., ::-1].copy()
_Y, _U, _V = 88, 116, 201  # BT.601


def mosaic(pattern):
    return np.tile(np.reshape([RED[colour] for colour in pattern], (2, 2)), (4, 4)).astype(np.uint8)


def _packed(*values):
    return np.tile(np.array(values, np.uint8), (8, 4)).reshape(8, 8, 2)


RAW = [
    ("rgb8", RGB),
    *((name, BGR) for name in ("bgr8", "8UC3")),
    ("rgba8", np.dstack([RGB, RGB[..., 0]])),
    ("bgra8", np.dstack([BGR, RGB[..., 0]])),
    *(("rgb16", (RGB.astype(int) * 256).astype(order)) for order in ("<u2", ">u2")),
    ("16UC3", BGR.astype(np.uint16) * 256),
    *((name, _packed(_U, _Y, _V, _Y)) for name in ("yuv422", "uyvy")),
    *((name, _packed(_Y, _U, _Y, _V)) for name in ("yuv422_yuy2", "yuyv")),
    *((f"bayer_{pattern}8", mosaic(pattern)) for pattern in ("rggb", "bggr", "gbrg", "grbg")),
]


def assert_red(rgb):
    assert (rgb.shape, rgb.dtype) == (RGB.shape, np.uint8)
    assert np.abs(rgb.astype(int) - RGB).max() <= 3
