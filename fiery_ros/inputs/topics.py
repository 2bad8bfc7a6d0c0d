"""Finds what may be the rig by topics' names and types, alike on a live graph and in a bag."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fiery_ros.errors import FieryError
from fiery_ros.settings import Settings

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
IMAGES = IMAGE, COMPRESSED_IMAGE, COMPRESSED_VIDEO, FFMPEG_PACKET
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
BARE_POSES = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped"
POSES = ODOMETRY, *BARE_POSES
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
TF, TF_STATIC = "/tf", "/tf_static"

_OUR_PICTURES = "/view/cameras", "/view/health"  # What the node draws for RViz
_COMMAND = re.compile("goal|initial|target|setpoint", re.IGNORECASE)  # Such as RViz's
# The last resort, for renderings that nothing but their name tells from a camera's picture
NOT_A_VIEW = re.compile(
    r"(?<![a-z])((compressed)?depth(?!_cam)|disparity|thumb(nail)?|preview|semantic|segmentation"
    r"|mask|debug|overlay|annotated|thermal|lwir|event|dvs)s?(?![a-z])",
    re.IGNORECASE,
)
# image_transport's, with the best first
_TRANSPORTS = "", "/compressed", "/ffmpeg", "/foxglove", "/h264", "/h265", "/zstd"


@dataclass(frozen=True)
class CameraTopics:
    image: str
    info: str
    is_info_beside: bool = True  # Or else one in the image's frame is wanted

    @property
    def base(self) -> str:
        """The image's topic without its transport."""
        return _base(self.image)

    @property
    def name(self) -> str:
        return self.base.rpartition("/")[2]

    @property
    def rectified(self) -> bool:
        return bool(re.search(r"(?<![a-z])(rect|undist)", self.name.lower()))


@dataclass(frozen=True)
class Rig:
    cameras: tuple[CameraTopics, ...] = ()
    odometry: str = ""
    tf: str = TF
    tf_static: str = TF_STATIC
    # Where no setting names the cameras, `CameraSelection` chooses among those that were found.
    is_searched: bool = False
    infos: tuple[str, ...] = ()
    unused: dict[str, str] = field(default_factory=dict)  # The reason, by topic


def find_rig(types: Mapping[str, str], settings: Settings, odometry_in_use: str = "") -> Rig:
    """`types` maps each topic that has messages or a publisher to its type."""
    _check_named_types(types, settings)
    types = {topic: kind for topic, kind in types.items() if not topic.endswith(_OUR_PICTURES)}
    odometry = settings.odometry_topic or odometry_in_use or _pose_topic(types)
    if settings.cameras:
        infos = settings.camera_infos or (_info_beside(topic, types) for topic in settings.cameras)
        cameras = tuple(map(CameraTopics, settings.cameras, infos))
        return Rig(cameras, odometry, *_tf_topics(types, cameras))

    infos = tuple(sorted(topic for topic, kind in types.items() if kind == CAMERA_INFO))
    found, unused = [], {}
    for topic in _image_topics(types):
        # Outer namespaces name the vehicle or the device, not the image.
        if word := NOT_A_VIEW.search("/".join(_base(topic).split("/")[-2:])):
            unused[topic] = f"has the word {word[0]} in its name"
        else:
            info = _info_beside(topic, types)
            found.append(CameraTopics(topic, info, info in infos))
    tf_topics = _tf_topics(types, [camera for camera in found if camera.is_info_beside] or found)
    return Rig(tuple(found), odometry, *tf_topics, is_searched=True, infos=infos, unused=unused)


def _pose_topic(types: Mapping[str, str]) -> str:
    """None among several, which can disagree or belong to other vehicles."""
    if odometries := [topic for topic, kind in types.items() if kind == ODOMETRY]:
        return odometries[0] if len(odometries) == 1 else "/odom" if "/odom" in odometries else ""
    poses = sorted(t for t, kind in types.items() if kind in BARE_POSES and not _COMMAND.search(t))
    # A driver may publish one pose in both types, as pose and pose_with_covariance.
    return poses[0] if poses and all(topic.startswith(poses[0]) for topic in poses) else ""


def _tf_topics(types: Mapping[str, str], cameras: Sequence[CameraTopics]) -> tuple[str, str]:
    """Those of the innermost namespace that holds all cameras, or else of the only one with tf."""
    topics = [t for t, kind in types.items() if kind == TF_MESSAGE and t.endswith((TF, TF_STATIC))]
    namespaces = {topic.rpartition("/")[0] for topic in topics}
    around = [n for n in namespaces if all(camera.image.startswith(f"{n}/") for camera in cameras)]
    only = namespaces.pop() if len(namespaces) == 1 else ""
    namespace = max(around, key=len, default=only) if cameras else ""
    tf, tf_static = (namespace + t if namespace + t in topics else t for t in (TF, TF_STATIC))
    return tf, tf_static


def _check_named_types(types: Mapping[str, str], settings: Settings) -> None:
    for setting, named, kinds in [
        ("cameras", settings.cameras, IMAGES),
        ("camera_infos", settings.camera_infos, (CAMERA_INFO,)),
        ("odometry_topic", (settings.odometry_topic,), POSES),
    ]:
        for topic in named:
            if topic in types and types[topic] not in kinds:
                raise FieryError(
                    f"{topic} is {types[topic]}: {setting} takes {' or '.join(kinds)}."
                )


def _image_topics(types: Mapping[str, str]) -> list[str]:
    """Each image once, in its best transport. Subscribing to another would start its encoder."""
    images = {topic for topic, kind in types.items() if kind in IMAGES}
    bases = sorted({*map(_base, images)})
    return [next(base + end for end in _TRANSPORTS if base + end in images) for base in bases]


def _base(image_topic: str) -> str:
    return min((image_topic.removesuffix(transport) for transport in _TRANSPORTS), key=len)


def _info_beside(image_topic: str, types: Mapping[str, str]) -> str:
    """image_transport puts a transport below the image's name; some drivers, in its place."""
    literal, usual = (
        f"{t.rpartition('/')[0]}/camera_info" for t in (image_topic, _base(image_topic))
    )
    return literal if literal in types else usual
