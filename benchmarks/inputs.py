"""Bags of the tests' made-up drive, with images of a real camera's size."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pictures import jpeg, picture

from fiery_ros.bags.typestore import new
from support import drive, recorded

# How each differs from six 1600x900 JPEGs at 2 Hz, with 40 vehicles
VARIANTS = [
    {},
    {"vehicles": 0},
    {"vehicles": 100},
    {"cameras": 1},
    {"size": (640, 480)},
    {"size": (3840, 2160)},
    {"raw": True},
    {"resampled": True},
]


def write_bag(
    path: Path,
    frames: int,
    rate_hz: float,
    size: tuple[int, int] = (1600, 900),
    raw: bool = False,
    cameras: int = 6,
    resampled: bool = False,
) -> Path:
    width, height = size
    # nuScenes' lens and horizon, or a wider lens
    focal_px, horizon_px = (0.7 if resampled else 0.79) * width, height / 2 + 0.0175 * width
    matrix = np.array([focal_px, 0, width / 2, 0, focal_px, horizon_px, 0, 0, 1])

    def enlarged(record: recorded.Record) -> recorded.Record:
        if not record.topic.startswith("/cam_"):
            return record
        name, header = record.topic.split("/")[1], record.message.header
        camera = int(name.removeprefix("cam_"))
        if record.topic.endswith("camera_info"):
            info = recorded.camera_info(header, width=width, height=height, k=matrix)
            return replace(record, message=info)
        if raw:
            image = recorded.raw_image(picture(camera, *size), "bgr8", header)
            return replace(record, topic=f"/{name}/image_raw", message=image)
        data = jpeg(camera, *size)
        image = new("sensor_msgs/CompressedImage", header=header, format="jpeg", data=data)
        return replace(record, topic=f"/{name}/image_raw/compressed", message=image)

    records = recorded.records(drive.stamps(frames, rate_hz)[:, :cameras])
    return recorded.write_bag(path, map(enlarged, records))
