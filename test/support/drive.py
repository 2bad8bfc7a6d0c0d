"""A made-up drive: six staggered cameras on an ego that turns, far from the origin."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from fiery_ros import Calibration, Camera, Exposure, Frame
from fiery_ros.bags.typestore import new
from fiery_ros.bags.writer import create_bag
from fiery_ros.geometry import make_pose, planar_pose
from fiery_ros.messages import fields

START_NS = 1_700_000_000 * 10**9
STAGGER_NS = np.array([0, 8, 16, 24, 33, 43]) * 10**6
CALIBRATION = Calibration(width=160, height=90, fx=100.0, fy=100.0, cx=80.0, cy=45.0)
BODY_FROM_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])


def camera(name, yaw_deg, calibration=CALIBRATION):
    mount = planar_pose(1.0, 0.0, np.radians(yaw_deg), 1.5) @ BODY_FROM_OPTICAL
    return Camera(name, calibration, mount)


CAMERAS = [camera(f"cam_{index}", 60 * index) for index in range(6)]


def odom_from_base(stamp_ns):
    """6 m/s on a circle of 30 m, in UTM-sized coordinates, slightly rolled and pitched."""
    yaw = 2.0 + 0.2 * (stamp_ns - START_NS) / 1e9
    position = 500_000 + 30 * np.sin(yaw), 5_400_000 - 30 * np.cos(yaw), 12.0
    return make_pose(Rotation.from_euler("ZYX", [yaw, 0.03, -0.02]), position)


def image(stamp_ns):
    blocks = np.random.default_rng(stamp_ns).integers(0, 256, (9, 16, 3), np.uint8)
    return cv2.resize(blocks, (160, 90))


def stamps(count, rate_hz=2):
    """`[frame, camera]`, in nanoseconds."""
    return START_NS + (np.arange(count) * 1e9 / rate_hz).astype(np.int64)[:, None] + STAGGER_NS


def frame(stamps_ns, cameras=CAMERAS):
    pairs = zip(cameras, map(int, stamps_ns), strict=False)
    return Frame([Exposure(c, s, odom_from_base(s), partial(image, s)) for c, s in pairs])


@dataclass
class Record:
    topic: str
    logged_ns: int
    message: object


def stamped(parent, child, stamp_ns, pose):
    return new(
        "geometry_msgs/TransformStamped",
        header=fields.header(new, stamp_ns, parent),
        child_frame_id=child,
        transform=fields.transform(new, pose),
    )


def tf(topic, stamp_ns, *links):
    """Each link is (parent, child, pose)."""
    transforms = [stamped(parent, child, stamp_ns, pose) for parent, child, pose in links]
    return Record(topic, stamp_ns, new("tf2_msgs/TFMessage", transforms=transforms))


def odometry(stamp_ns, pose, parent="odom", child="base_link", topic="/odom"):
    transform = fields.transform(new, pose)
    position = fields.point(new, pose[:3, 3])
    inner = new("geometry_msgs/Pose", position=position, orientation=transform.rotation)
    message = new(
        "nav_msgs/Odometry",
        header=fields.header(new, stamp_ns, parent),
        child_frame_id=child,
        pose=new("geometry_msgs/PoseWithCovariance", pose=inner),
    )
    return Record(topic, stamp_ns, message)


def raw_image(pixels, encoding, header=None, padding=0):
    rows = pixels.reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)))
    return new(
        "sensor_msgs/Image",
        header=header or fields.header(new, START_NS),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=int(pixels.dtype.byteorder == ">"),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def camera_info(header=None, **changes):
    matrix = CALIBRATION.matrix
    values = {"width": 160, "height": 90, "k": matrix.ravel()}
    values["p"] = np.pad(matrix, ((0, 0), (0, 1))).ravel()
    header = header or fields.header(new, START_NS)
    return new("sensor_msgs/CameraInfo", header=header, **(values | changes))


def records(stamps_ns):
    """What a tidy rig records. Even cameras send raw images, odd ones PNG."""
    mounts = [("base_link", c.name, c.base_from_camera) for c in CAMERAS]
    found = [tf("/tf_static", int(stamps_ns.min()), *mounts)]
    for row in stamps_ns.tolist():
        for index, stamp_ns in sorted(enumerate(row), key=lambda pair: pair[1]):
            name, pose = CAMERAS[index].name, odom_from_base(stamp_ns)
            header, bgr = fields.header(new, stamp_ns, name), image(stamp_ns)[..., ::-1].copy()
            found += [tf("/tf", stamp_ns, ("odom", "base_link", pose)), odometry(stamp_ns, pose)]
            found.append(Record(f"/{name}/camera_info", stamp_ns, camera_info(header)))
            if index % 2:
                data = cv2.imencode(".png", bgr)[1].ravel()
                png = new("sensor_msgs/CompressedImage", header=header, format="png", data=data)
                found.append(Record(f"/{name}/image_raw/compressed", stamp_ns, png))
            else:
                found.append(Record(f"/{name}/image_raw", stamp_ns, raw_image(bgr, "bgr8", header)))
    return found


def without(found, *fragments):
    return [record for record in found if not any(part in record.topic for part in fragments)]


def write_bag(path, found):
    with create_bag(path) as writer:
        for record in found:
            writer.write(record.topic, record.logged_ns, record.message)
    return path
