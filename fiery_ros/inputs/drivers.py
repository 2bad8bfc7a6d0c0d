"""What a vehicle's drivers publish, for the bags that we make and for the live demo."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from fiery_ros import message_fields as fields
from fiery_ros.boxes import Boxes
from fiery_ros.camera import Camera
from fiery_ros.geometry import NS_PER_S, Pose, invert
from fiery_ros.inputs.topics import TF, TF_STATIC
from fiery_ros.message_fields import Factory, Message
from fiery_ros.outputs import markers

ODOM_FRAME, BASE_FRAME = "odom", "base_link"


class Jpeg(NamedTuple):
    camera: Camera
    data: bytes


# A stamp in nanoseconds, and what was measured then. A pose is the ego's.
Reading = tuple[int, Pose | Jpeg | Boxes]


class RigMessages:
    """Give it readings in the order of their stamps. Topics but tf's lie under `namespace`."""

    def __init__(self, new: Factory, cameras: Sequence[Camera], namespace: str = "") -> None:
        self._new, self._cameras, self._namespace = new, cameras, namespace
        self._last: tuple[int, Pose] | None = None

    def mounts(self, stamp_ns: int) -> tuple[str, Message]:
        links = [(BASE_FRAME, _frame_of(c), c.base_from_camera) for c in self._cameras]
        return TF_STATIC, fields.transforms(self._new, stamp_ns, links)

    def of(self, stamp_ns: int, reading: Pose | Jpeg | Boxes) -> Iterator[tuple[str, Message]]:
        new = self._new
        if isinstance(reading, Jpeg):
            camera, data = reading.camera, np.frombuffer(reading.data, np.uint8)
            header = fields.header(new, stamp_ns, _frame_of(camera))
            topic = f"{self._namespace}/{camera.name.lower()}"
            yield f"{topic}/camera_info", self._info(header, camera)
            kind = "bgr8; jpeg compressed bgr8"
            image = new("sensor_msgs/CompressedImage", header=header, format=kind, data=data)
            yield f"{topic}/image_raw/compressed", image
        elif isinstance(reading, Boxes):
            truth = markers.ground_truth(new, fields.header(new, stamp_ns, ODOM_FRAME), reading)
            yield f"{self._namespace}/ground_truth/vehicles", truth
        elif not self._last or stamp_ns > self._last[0]:  # tf2 complains of a stamp that repeats.
            yield TF, fields.transforms(new, stamp_ns, [(ODOM_FRAME, BASE_FRAME, reading)])
            yield f"{self._namespace}/odom", self._odometry(stamp_ns, reading)
            self._last = stamp_ns, reading

    def _info(self, header: Message, camera: Camera) -> Message:
        calibration = camera.calibration
        model = "rational_polynomial" if calibration.distortion[5:] else "plumb_bob"
        return self._new(
            "sensor_msgs/CameraInfo",
            header=header,
            width=calibration.width,
            height=calibration.height,
            distortion_model="equidistant" if calibration.fisheye else model,
            d=np.array(calibration.distortion or [0.0] * 5),
            k=calibration.matrix.ravel(),
            r=np.eye(3).ravel(),
            p=np.pad(calibration.matrix, ((0, 0), (0, 1))).ravel(),
        )

    def _odometry(self, stamp_ns: int, odom_from_base: Pose) -> Message:
        new = self._new
        last_ns, last = self._last or (stamp_ns - 1, odom_from_base)
        moved, elapsed_s = invert(last) @ odom_from_base, (stamp_ns - last_ns) / NS_PER_S
        turned_rad = Rotation.from_matrix(moved[:3, :3]).as_rotvec()
        linear, angular = (
            fields.vector(new, change.round(9) / elapsed_s) for change in (moved[:3, 3], turned_rad)
        )
        twist = new("geometry_msgs/Twist", linear=linear, angular=angular)
        return new(
            "nav_msgs/Odometry",
            header=fields.header(new, stamp_ns, ODOM_FRAME),
            child_frame_id=BASE_FRAME,
            pose=new("geometry_msgs/PoseWithCovariance", pose=fields.pose(new, odom_from_base)),
            twist=new("geometry_msgs/TwistWithCovariance", twist=twist),
        )


def _frame_of(camera: Camera) -> str:
    return f"{camera.name.lower()}_optical"
