"""One camera's messages in, its images out, whether they come one by one or as video."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fiery_ros.camera import ImageSource
from fiery_ros.inputs.images import BitDepth, ImageFormat, Pixels, format_of, read_image
from fiery_ros.inputs.video import Picture, VideoDecoder, codec_of
from fiery_ros.message_fields import Message, header_of


class Arrival(NamedTuple):
    header: Message
    source: ImageSource
    format: Callable[[], ImageFormat | None]


class ImageReader:
    """Video is decoded at once, as each packet builds on the last. Other images, when needed."""

    def __init__(self, topic: str, pixels_of: Callable[[Message], Pixels]) -> None:
        self._read = partial(read_image, topic, pixels_of=pixels_of, depth=BitDepth())
        self._video: VideoDecoder | None = None

    @property
    def needs_keyframe(self) -> bool:
        return bool(self._video and self._video.needs_keyframe)

    def add(self, message: Message) -> list[Arrival]:
        if not (codec := codec_of(message)):
            self._video = None
            source = partial(self._read, message)
            return [Arrival(header_of(message), source, partial(format_of, message))]
        if not self._video or self._video.codec != codec:
            self._video = VideoDecoder(codec)
        return [*map(_arrival, self._video.add(message))]

    def finish(self) -> list[Arrival]:
        return [*map(_arrival, self._video.finish())] if self._video else []


def _arrival(picture: Picture) -> Arrival:
    return Arrival(picture.header, picture.rgb, picture.format)
