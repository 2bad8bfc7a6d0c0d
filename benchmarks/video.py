"""The CPU time that six 1600x900 cameras at 12 Hz cost as JPEG, H.264 and H.265."""

import time

import av
import numpy as np
import simplejpeg
from pictures import picture

from fiery_ros.inputs.image_reader import ImageReader
from fiery_ros.inputs.images import unpack_pixels
from fiery_ros.preprocess.pixels import decoded
from support import recorded, videos

CAMERAS, RATE_HZ, FRAMES = 6, 12, 24
CAPPED = ":crf=18:vbv-maxrate=5000:vbv-bufsize=2500"  # In kbit: decoding time follows the bit rate.


def streams() -> dict[str, list[bytes]]:
    """A picture that pans, with a sensor's noise."""
    rng, still = np.random.default_rng(0), picture(0, 1600, 900)
    noisy = (np.roll(still, 8 * i, 1) + rng.integers(-3, 4, still.shape) for i in range(FRAMES))
    images = [image.clip(0, 255).astype(np.uint8) for image in noisy]
    found = {
        "jpeg": [simplejpeg.encode_jpeg(image, 85, colorsubsampling="420") for image in images]
    }
    for codec, encoder in ("h264", "libx264"), ("h265", "libx265"):
        frames = [av.VideoFrame.from_ndarray(image, "rgb24") for image in images]
        found[codec] = [data for _, data in videos.packets(frames, encoder, options=CAPPED)]
    return found


def costs_s(codec: str, stream: list[bytes]) -> tuple[float, float]:
    """Of one image: on its arrival, and for its RGB."""
    header, reader = recorded.camera_info().header, ImageReader("/camera", unpack_pixels)
    messages = [videos.message("compressed", header, codec, data) for data in stream]
    started_s = time.process_time()
    images = [image for message in messages for image in reader.add(message)]
    arrived_s = time.process_time()
    for image in images:
        decoded("/camera", image.source())
    return (arrived_s - started_s) / len(images), (time.process_time() - arrived_s) / len(images)


def main() -> None:
    print(
        "| Codec | Mbit/s a camera | Cores, for every message | CPU ms, for a frame that is used |"
    )
    for codec, stream in streams().items():
        arrival_s, rgb_s = np.median([costs_s(codec, stream) for _ in range(5)], axis=0)
        megabits = 8e-6 * RATE_HZ * np.mean([*map(len, stream)])
        cores, frame_ms = CAMERAS * RATE_HZ * arrival_s, 1e3 * CAMERAS * rgb_s
        print(f"| {codec} | {megabits:.1f} | {cores:.2f} | {frame_ms:.0f} |")


if __name__ == "__main__":
    main()
