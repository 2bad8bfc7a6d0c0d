"""Finds the rig among topics, by the same rules on a live graph and in a bag."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fiery_ros.errors import FieryError
from fiery_ros.settings import Settings, check_camera_count

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
IMAGES = IMAGE, COMPRESSED_IMAGE
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
BARE_POSES = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped"
POSES = ODOMETRY, *BARE_POSES
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
TF, TF_STATIC = "/tf", "/tf_static"

_OUR_PICTURES = "/view/cameras", "/view/health"  # What the node draws for RViz
_COMMAND = re.compile("goal|initial|target|setpoint", re.IGNORECASE)  # Such as RViz's
_NOT_A_VIEW = re.compile(
    r"(?<![a-z])((compressed)?depth|disparity|thumb(nail)?|preview|semantic|segmentation|mask"
    r"|debug|overlay|annotated|zstd)s?(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class CameraTopics:
    image: str
    info: str

    @property
    def name(self) -> str:
        """The image's own name, without namespace or transport."""
        return self.image.removesuffix("/compressed").rpartition("/")[2]

    @property
    def rectified(self) -> bool:
        return bool(re.search(r"(?<![a-z])(rect|undist)", self.name.lower()))


@dataclass(frozen=True)
class Rig:
    cameras: tuple[CameraTopics, ...] = ()
    odometry: str = ""
    tf: str = TF
    tf_static: str = TF_STATIC
    # What the search for cameras passed over: images that lack a camera_info, and all such topics.
    uncalibrated: tuple[CameraTopics, ...] = field(default=(), compare=False)
    unused: tuple[str, ...] = field(default=(), compare=False)


def find_rig(types: Mapping[str, str], settings: Settings, odometry_in_use: str = "") -> Rig:
    """`types` maps each topic that has messages or a publisher to its type."""
    _check_named_types(types, settings)
    types = {topic: kind for topic, kind in types.items() if not topic.endswith(_OUR_PICTURES)}
    odometry = settings.odometry_topic or odometry_in_use or _pose_topic(types)
    if settings.cameras:
        infos = settings.camera_infos or (_info_beside(topic, types) for topic in settings.cameras)
        cameras = tuple(map(CameraTopics, settings.cameras, infos))
        return Rig(cameras, odometry, *_tf_topics(types, cameras))

    sources = _image_sources(types)
    cameras = tuple(source for source in sources if types.get(source.info) == CAMERA_INFO)
    check_camera_count(len(cameras))
    used = tuple(f"{t.removesuffix('/compressed')}/" for c in cameras for t in (c.image, c.info))
    unused = tuple(
        topic
        for topic, kind in sorted(types.items())
        if kind in (*IMAGES, CAMERA_INFO) and not f"{topic}/".startswith(used)
    )
    uncalibrated = tuple(source for source in sources if source not in cameras)
    return Rig(cameras, odometry, *_tf_topics(types, cameras), uncalibrated, unused)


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


def _image_sources(types: Mapping[str, str]) -> list[CameraTopics]:
    """The best image topic of each namespace, whether or not its camera_info exists."""
    candidates = [
        CameraTopics(topic, _info_beside(topic, types))
        for topic, kind in sorted(types.items())
        if kind in IMAGES and not _NOT_A_VIEW.search(topic)
    ]

    def rank(camera: CameraTopics) -> tuple[bool, ...]:
        # image_proc's image_rect and image_mono are grey; image_color and image_raw are not.
        siblings = {other.name for other in candidates if other.info == camera.info}
        grey = "mono" in camera.name or f"{camera.name}_color" in siblings
        return grey, not camera.rectified, types[camera.image] != IMAGE

    best: dict[str, CameraTopics] = {}
    for camera in sorted(candidates, key=rank):
        best.setdefault(camera.info, camera)
    return [best[info] for info in sorted(best)]


def _info_beside(image_topic: str, types: Mapping[str, str]) -> str:
    """image_transport puts `compressed` below the image's name; some drivers, in its place."""
    literal, usual = (
        f"{topic.rpartition('/')[0]}/camera_info"
        for topic in (image_topic, image_topic.removesuffix("/compressed"))
    )
    return literal if literal in types else usual
