"""Finds the rig among topics, by the same rules on a live graph and in a bag."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from fiery_ros.settings import Settings

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
TF, TF_STATIC = "/tf", "/tf_static"

_NOT_A_VIEW = re.compile(
    r"depth(?!ai)|disparity|thumb|preview|semantic|segment|mask|debug|overlay|annotat|/zstd$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class CameraTopics:
    image: str
    info: str

    @property
    def rectified(self) -> bool:
        name = _split(self.image)[1].lower()
        return bool(re.search(r"(?<![a-z])(rect|undist)", name))


@dataclass(frozen=True)
class Rig:
    cameras: tuple[CameraTopics, ...] = ()
    odometry: str = ""


def find_rig(types: Mapping[str, str], settings: Settings) -> Rig:
    """`types` maps each topic that has messages or a publisher to its type."""
    if settings.cameras:
        infos = settings.camera_infos or map(_info_beside, settings.cameras)
        cameras = tuple(map(CameraTopics, settings.cameras, infos))
    else:
        cameras = _find_cameras(types)
    odometries = [topic for topic, kind in types.items() if kind == ODOMETRY]
    # Several can disagree, or belong to other vehicles. Then tf decides.
    found = odometries[0] if len(odometries) == 1 else "/odom" if "/odom" in odometries else ""
    return Rig(cameras, settings.odometry_topic or found)


def _find_cameras(types: Mapping[str, str]) -> tuple[CameraTopics, ...]:
    """Images with a camera_info beside them, and those named like them, whose own is missing."""
    sources = _image_sources(types)
    names = {_split(source.image)[1] for source in sources if source.info in types}
    return tuple(source for source in sources if _split(source.image)[1] in names or not names)


def _image_sources(types: Mapping[str, str]) -> list[CameraTopics]:
    """The best image topic of each namespace, whether or not its camera_info exists."""
    candidates = [
        CameraTopics(topic, _info_beside(topic))
        for topic, kind in sorted(types.items())
        if kind in (IMAGE, COMPRESSED_IMAGE) and not _NOT_A_VIEW.search(topic)
    ]

    def rank(camera: CameraTopics) -> tuple[bool, ...]:
        name = _split(camera.image)[1]
        # image_proc's image_rect and image_mono are grey; image_color and image_raw are not.
        grey = "mono" in name or (name == "image_rect" and f"{camera.image}_color" in types)
        return grey, not camera.rectified, types[camera.image] != IMAGE

    best: dict[str, CameraTopics] = {}
    for camera in sorted(candidates, key=rank):
        best.setdefault(camera.info, camera)
    return [best[info] for info in sorted(best)]


def _info_beside(image_topic: str) -> str:
    return f"{_split(image_topic)[0]}/camera_info"


def _split(image_topic: str) -> tuple[str, str]:
    """The camera's namespace, and the image's name without its transport."""
    namespace, _, name = image_topic.removesuffix("/compressed").rpartition("/")
    return namespace, name
