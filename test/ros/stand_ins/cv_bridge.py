"""Behaves as cv_bridge's `imgmsg_to_cv2` does without a conversion, its faults included."""

import re

import numpy as np

_CHANNELS = {"mono": 1, "bayer_[rgb]{4}": 1, "rgb|bgr": 3, "rgba|bgra": 4}


class CvBridgeError(TypeError):
    pass


def _layout(encoding):
    """Bits a channel, and channels."""
    if encoding in ("yuv422", "yuv422_yuy2"):
        return 8, 2
    if generic := re.fullmatch(r"(8|16)UC([1-4])", encoding):
        return int(generic[1]), int(generic[2])
    for name, channels in _CHANNELS.items():
        if named := re.fullmatch(f"(?:{name})(8|16)", encoding):
            return int(named[1]), channels
    raise CvBridgeError(f"Unrecognized image encoding [{encoding}]")


class CvBridge:
    def imgmsg_to_cv2(self, img_msg):
        bits, channels = _layout(img_msg.encoding)
        dtype = np.dtype(f"{'>' if img_msg.is_bigendian else '<'}u{bits // 8}")
        # Rows are taken to be whole pixels long, so that any other padding shears the image.
        shape = img_msg.height, img_msg.step // (dtype.itemsize * channels), channels
        pixels = np.ndarray(shape, dtype, img_msg.data)[:, : img_msg.width]
        if img_msg.is_bigendian:
            pixels = pixels.byteswap().newbyteorder()  # NumPy 2 has no such method.
        return np.ascontiguousarray(pixels[..., 0] if channels == 1 else pixels)
