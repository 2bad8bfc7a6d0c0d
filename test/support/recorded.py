"""The made-up drive as messages and bags."""

from dataclasses import dataclass

import cv2
import numpy as np

from fiery_ros import Settings
from fiery_ros import message_fields as fields
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.bags.transforms import TransformTree
from fiery_ros.bags.typestore import new
from fiery_ros.bags.writer import create_bag
from fiery_ros.diagnostics.health import Health
from fiery_ros.inputs.images import unpack_pixels
from fiery_ros.inputs.pipeline import InputPipeline, RosAdapters
from fiery_ros.inputs.topics import find_rig
from support.drive import CALIBRATION, CAMERAS, START_NS, image, odom_from_base


@dataclass
class Record:
    topic: str
    logged_ns: int
    message: object


def tf(topic, stamp_ns, *links):
    """Each link is (parent, child, pose)."""
    return Record(topic, stamp_ns, fields.transforms(new, stamp_ns, links))


def odometry(stamp_ns, pose, parent="odom", child="base_link", topic="/odom"):
    message = new(
        "nav_msgs/Odometry",
        header=fields.header(new, stamp_ns, parent),
        child_frame_id=child,
        pose=new("geometry_msgs/PoseWithCovariance", pose=fields.pose(new, pose)),
    )
    return Record(topic, stamp_ns, message)


def bare_pose(stamp_ns, pose, topic, frame="map", with_covariance=False):
    kind, value = "geometry_msgs/PoseStamped", fields.pose(new, pose)
    if with_covariance:
        kind = "geometry_msgs/PoseWithCovarianceStamped"
        value = new("geometry_msgs/PoseWithCovariance", pose=value)
    return Record(
        topic, stamp_ns, new(kind, header=fields.header(new, stamp_ns, frame), pose=value)
    )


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


def live_frames(found, **settings):
    """As the node gets them: nothing is known beforehand, and only wanted topics are heard."""
    health = Health(lambda: 0.0)
    adapters = RosAdapters(new, TransformTree(), unpack_pixels)
    pipeline, result = InputPipeline(Settings(**settings), adapters, health), []
    pipeline.use(find_rig({r.topic: r.message.__msgtype__ for r in found}, Settings(**settings)))
    for record in found:
        if record.topic in pipeline.topics:
            result += pipeline.take(record.topic, record.message)
    return result + pipeline.finish(), pipeline


def frames(folder, found, **settings):
    with open_bag(write_bag(folder / "bag", found)) as bag:
        return [*Recording(bag, Settings(**settings)).frames()]
