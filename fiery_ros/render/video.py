"""An H.264 video of the cameras beside the bird's-eye view, in the recording's own time."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from fiery_ros.camera import Camera, Frame, Rgb
from fiery_ros.interrupts import uninterrupted
from fiery_ros.prediction.result import Prediction
from fiery_ros.render import style
from fiery_ros.render.birds_eye import birds_eye
from fiery_ros.render.cameras import cameras

HEIGHT_PX = 456
_CAMERAS_WIDTH_PX = 1206
_MILLISECOND = Fraction(1, 1000)
_LONGEST_STILL_MS = 1000  # Across a gap in the recording


def picture(rig: Collection[Camera], frame: Frame, prediction: Prediction) -> Rgb:
    above = birds_eye(prediction, HEIGHT_PX)
    whole = np.full((HEIGHT_PX, _CAMERAS_WIDTH_PX + HEIGHT_PX, 3), style.BACKGROUND, np.uint8)
    whole[:, :_CAMERAS_WIDTH_PX] = cameras(rig, frame, prediction, (_CAMERAS_WIDTH_PX, HEIGHT_PX))
    top, left = ((HEIGHT_PX - size) // 2 for size in above.shape[:2])
    whole[top:, _CAMERAS_WIDTH_PX + left :][: above.shape[0], : above.shape[1]] = above
    return whole


@contextmanager
def video(path: Path) -> Iterator[Callable[[Frame, Prediction], None]]:
    """Gives the function that adds a picture. The file is made at the first, and always plays."""
    container = av.open(path.absolute(), "w", "mp4")
    stream = container.add_stream("libx264", options={"preset": "veryfast", "crf": "21"})
    codec = stream.codec_context
    codec.width, codec.height = _CAMERAS_WIDTH_PX + HEIGHT_PX, HEIGHT_PX
    stream.time_base = codec.time_base = _MILLISECOND
    last_ns, time_ms = None, 0
    rig: dict[str, Camera] = {}  # A camera that is lost keeps its place.

    def add(frame: Frame, prediction: Prediction) -> None:
        nonlocal last_ns, time_ms
        if last_ns is not None:
            time_ms += min(max(abs(frame.stamp_ns - last_ns) // 10**6, 1), _LONGEST_STILL_MS)
        rig.update((exposure.camera.name, exposure.camera) for exposure in frame.exposures)
        image = av.VideoFrame.from_ndarray(picture(rig.values(), frame, prediction), "rgb24")
        image.pts, last_ns = time_ms, frame.stamp_ns
        with uninterrupted():
            container.mux(stream.encode(image))

    try:
        yield add
    finally:
        with uninterrupted(), ExitStack() as closing:
            closing.callback(container.close)
            if last_ns is not None:
                container.mux(stream.encode())
