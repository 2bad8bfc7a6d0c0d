"""H.264 and H.265 packets to pictures."""

import re
from dataclasses import dataclass
from typing import Any, cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from fiery_ros import limits
from fiery_ros.camera import Rgb
from fiery_ros.inputs.images import ImageFormat, to_rgb
from fiery_ros.inputs.video.h264 import LossDetector
from fiery_ros.message_fields import Message, frame_name, header_of

# Formats name the codec, or an encoder such as libx264 or hevc_nvenc.
_CODECS = {"h264": re.compile(r"[hx]\.?264|avc"), "hevc": re.compile(r"[hx]\.?265|hevc")}
_HEADERS_KEPT = 64  # More than the pictures that a decoder may hold back


@dataclass(frozen=True)
class Picture:
    """Decoded, but still in YUV: most frames are skipped, and need no conversion."""

    header: Message
    _yuv: av.VideoFrame
    _encoding: str  # Of sensor_msgs, where ffmpeg_image_transport has put that into the brightness

    def format(self) -> ImageFormat:
        size = self._yuv.width, self._yuv.height
        return ImageFormat(frame_name(self.header.frame_id), self._encoding or "video", *size)

    def rgb(self) -> Rgb:
        if self._encoding:
            plane = self._yuv.planes[0]
            rows = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)
            return to_rgb(rows[: plane.height, : plane.width], self._encoding)
        # A frame's own reformatter must not serve two threads.
        return np.asarray(VideoReformatter().reformat(self._yuv, format="rgb24").to_ndarray())


def codec_of(message: Message) -> str:
    """Empty for a still image."""
    described = _described(message).lower()
    return next((codec for codec, name in _CODECS.items() if name.search(described)), "")


def _described(message: Message) -> str:
    return str(message.encoding if hasattr(message, "pts") else getattr(message, "format", ""))


class VideoDecoder:
    """Give it every packet of one camera, in order."""

    def __init__(self, codec: str) -> None:
        self.codec = codec
        self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
        # Pictures that lack their references are to be marked, not left out in silence.
        self._decoder.options = {"flags": "+output_corrupt", "max_pixels": str(limits.IMAGE_PIXELS)}
        self._decoder.thread_type = "SLICE"  # A thread for each frame would delay each picture.
        self._losses = LossDetector()
        self._headers: dict[int, Message] = {}  # By the packet's number
        self._packets, self._encoding = 0, ""
        self.needs_keyframe = True

    def add(self, message: Message) -> list[Picture]:
        """The pictures that are now whole. With B-frames, they are those of earlier packets."""
        data, pictures = bytes(message.data), []
        if not data:  # It would end the stream.
            return []
        if self.codec == "h264" and self._losses.follows_loss(data):
            pictures = self.finish()
        # "<codec>;<pixel format>;<encoding given to the codec>;<source encoding>"
        single = re.match(r"[^;]*;(?:yuv420p|nv12);((?:mono|bayer_[rgb]{4})8)", _described(message))
        self._encoding = single[1] if single else ""
        packet = av.Packet(data)
        packet.pts = self._packets = self._packets + 1
        self._headers[self._packets] = header_of(message)
        self._headers.pop(self._packets - _HEADERS_KEPT, None)
        return pictures + self._decode(packet)

    def finish(self) -> list[Picture]:
        """The pictures that it still holds. It then starts afresh."""
        pictures = self._decode(None)
        self._decoder.flush_buffers()
        self.needs_keyframe = True
        return pictures

    def _decode(self, packet: "av.Packet[Any] | None") -> list[Picture]:
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:
            self._decoder.flush_buffers()
            self.needs_keyframe = True
            return []
        pictures = []
        for frame in frames:
            self.needs_keyframe = frame.is_corrupt
            if not frame.is_corrupt and (header := self._headers.get(frame.pts or 0)):
                pictures.append(Picture(header, frame, self._encoding))
        return pictures
