"""A drive as its sensors report it."""

from collections.abc import Iterator
from heapq import merge
from itertools import repeat

import cv2

from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs.drivers import Jpeg, Reading
from fiery_ros.sim.drive import START_NS, Drive

_POSE_PERIOD_NS = NS_PER_S // 50
_JPEG = cv2.IMWRITE_JPEG_QUALITY, 92


def readings(drive: Drive, rate_hz: float) -> Iterator[Reading]:
    """In the order of their stamps. The true boxes come at each frame's, and poses surround all."""
    end_ns = START_NS + round(drive.duration_s * NS_PER_S)
    span_ns = max(mounted.delay_ns for mounted in drive.rig)
    firsts_ns = range(START_NS, end_ns - span_ns - _POSE_PERIOD_NS, round(NS_PER_S / rate_hz))

    def pictures(index: int) -> Iterator[tuple[int, int]]:
        return ((ns + drive.rig[index].delay_ns, index) for ns in firsts_ns)

    pose, truth = -1, len(drive.rig)
    poses = zip(range(START_NS, end_ns + 1, _POSE_PERIOD_NS), repeat(pose))
    truths = ((ns + span_ns, truth) for ns in firsts_ns)
    for stamp_ns, source in merge(poses, truths, *map(pictures, range(len(drive.rig)))):
        if source == pose:
            yield stamp_ns, drive.odom_from_base(stamp_ns)
        elif source == truth:
            yield stamp_ns, drive.boxes(stamp_ns)
        else:
            camera = drive.cameras[source]
            bgr = cv2.cvtColor(drive.image(camera, stamp_ns), cv2.COLOR_RGB2BGR)
            yield stamp_ns, Jpeg(camera, cv2.imencode(".jpg", bgr, _JPEG)[1].tobytes())
