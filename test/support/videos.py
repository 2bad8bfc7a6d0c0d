"""The made-up drive with its images as H.264 or H.265."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np

from fiery_ros.bags.typestore import new
from fiery_ros.message_fields import stamp_ns_of
from support import drive

KEYFRAME_INTERVAL = 8


def scene(stamp_ns):
    """Each camera's own picture, which moves, so that a packet depends on the last."""
    camera_ms = (stamp_ns - drive.START_NS) // 10**6 % 100
    return np.roll(drive.image(camera_ms), (stamp_ns - drive.START_NS) // 10**7, axis=1)


def packets(frames, encoder, b_frames=0, options=""):
    """Each is the index of its frame, and its data."""
    context = av.CodecContext.create(encoder, "w")
    context.width, context.height, context.pix_fmt = frames[0].width, frames[0].height, "yuv420p"
    context.time_base, context.thread_count = Fraction(1, 10), 1
    own = f"keyint={KEYFRAME_INTERVAL}:scenecut=0:open-gop=0:b-adapt=0:bframes={b_frames}{options}"
    quiet = ":log-level=none:pools=none" * (encoder == "libx265")
    context.options = {"crf": "12", "preset": "veryfast", f"{encoder[3:]}-params": own + quiet}
    for index, frame in enumerate(frames):
        frame.pts = index
    return [(p.pts, bytes(p)) for frame in [*frames, None] for p in context.encode(frame)]


def message(kind, header, codec, data):
    data = np.frombuffer(data, np.uint8)
    if kind == "foxglove":
        own = {"timestamp": header.stamp, "frame_id": header.frame_id}
        return new("foxglove_msgs/CompressedVideo", format=codec, data=data, **own)
    if kind == "ffmpeg":
        packet = "ffmpeg_image_transport_msgs/FFMPEGPacket"
        return new(packet, header=header, encoding=codec, data=data, is_bigendian=False)
    return new("sensor_msgs/CompressedImage", header=header, format=codec, data=data)


def encoded(records, kind="compressed", codec="h264", **encoding):
    """Each packet is logged when the image of its number was."""
    result = [record for record in records if "image" not in record.topic]
    for camera in drive.CAMERAS:
        images = [r for r in records if r.topic.startswith(f"/{camera.name}/image")]
        frames = [
            av.VideoFrame.from_ndarray(scene(stamp_ns_of(r.message)), "rgb24") for r in images
        ]
        stream = packets(frames, "libx264" if "264" in codec else "libx265", **encoding)
        for record, (index, data) in zip(images, stream, strict=True):
            packet = message(kind, images[index].message.header, codec, data)
            result.append(replace(record, topic=f"/{camera.name}/image_raw/{kind}", message=packet))
    return sorted(result, key=lambda record: record.logged_ns)
