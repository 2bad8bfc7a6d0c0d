"""The frames of a bag, with its cameras, calibration and poses found by themselves."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, takewhile
from math import inf

from fiery_ros.bags.order import in_order
from fiery_ros.bags.reader import FOREIGN_CURE, Bag
from fiery_ros.bags.transforms import TransformTree
from fiery_ros.bags.typestore import new
from fiery_ros.camera import Frame
from fiery_ros.diagnostics.health import Health
from fiery_ros.errors import FieryError
from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs import topics
from fiery_ros.inputs.images import unpack_pixels
from fiery_ros.inputs.pipeline import InputPipeline, RosAdapters
from fiery_ros.inputs.selection import NO_CALIBRATION
from fiery_ros.settings import Settings

_FOXGLOVE_IMAGE = re.compile("foxglove.*Image")
_NO_FRAME = "Its cameras never send together: put them on one clock."
_EMPTY_CURE = "record again, with the driver running and a QoS that matches its publisher's"


class Recording:
    def __init__(self, bag: Bag, settings: Settings) -> None:
        self._bag, self._settings, self._logged_ns = bag, settings, 0
        self.health = Health(lambda: self._logged_ns / NS_PER_S)
        self.pipeline = _prepared_pipeline(bag, settings, self.health)
        self.selection = self.pipeline.selection
        self.most_frames = max((bag.count([topic]) for topic in self.selection.cameras), default=0)

    def frames(self) -> Iterator[Frame]:
        """Raises `FieryError` at once if there is not one, before an engine is built for it."""
        frames = self._read()
        return chain([next(frames)], frames)

    def _read(self) -> Iterator[Frame]:
        bag, pipeline = self._bag, self.pipeline
        _check_topics(bag, pipeline, self._settings)
        images, poses = [*pipeline.selection.cameras], [pipeline.rig.tf, pipeline.rig.odometry]
        for topic, self._logged_ns, message in in_order(bag, pipeline.topics, images, poses):
            yield from pipeline.take(topic, message)
        yield from pipeline.finish()
        if not self.health.pose_source:
            problems = (camera.problem for camera in self.health.cameras.values())
            cause = self.health.last_drop or next(filter(None, problems), _NO_FRAME)
            raise FieryError(f"{bag.path} gives no frame. {cause} {bag.damage}".strip())


def _prepared_pipeline(bag: Bag, settings: Settings, health: Health) -> InputPipeline:
    """It has seen each topic's first image, and what is sent once, wherever the recorder put it."""
    settings = _absolute(settings)
    rig = topics.find_rig(bag.types, settings, _odometry_in_use(bag, settings))
    if rig.is_searched:
        images = [topic for topic, kind in bag.empty.items() if kind in topics.IMAGES]
        rig = replace(rig, unused=rig.unused | dict.fromkeys(images, "has no message"))
    pipeline = InputPipeline(settings, RosAdapters(new, TransformTree(), unpack_pixels), health)
    pipeline.use(rig)
    selection = pipeline.selection
    for camera in rig.cameras:
        pipeline.look_at(camera.image, (image for *_, image in bag.messages([camera.image])))
    infos = rig.infos or [camera.info for camera in rig.cameras]
    firsts = [first for topic in infos for first in islice(bag.messages([topic]), 1)]
    further = takewhile(lambda _: selection.lacks_info, bag.messages(infos))
    for topic, _, message in chain(bag.messages([rig.tf_static]), firsts, further):
        pipeline.take(topic, message)
    return pipeline


def _odometry_in_use(bag: Bag, settings: Settings) -> str:
    """Of several topics, the one that is alone at the first frame, and that a node would keep."""
    odometries = [topic for topic, kind in bag.types.items() if kind == topics.ODOMETRY]
    if len(odometries) < 2:
        return ""

    def first_ns(wanted: list[str]) -> float:
        return next((logged_ns for _, logged_ns, _ in bag.messages(wanted)), inf)

    images = [topic for topic, kind in bag.types.items() if kind in topics.IMAGES]
    until_ns = first_ns(images) + settings.pose_timeout_s * NS_PER_S
    early = [topic for topic in odometries if first_ns([topic]) <= until_ns]
    return early[0] if len(early) == 1 else ""


def _absolute(settings: Settings) -> Settings:
    return settings.resolve_topics(lambda topic: f"/{topic.lstrip('/')}")


def _check_topics(bag: Bag, pipeline: InputPipeline, settings: Settings) -> None:
    rig, unused = pipeline.rig, pipeline.selection.unused

    def require(topic: str, problem: str) -> None:
        if topic in bag.empty:
            raise FieryError(f"{bag.path} has no message on {topic}: {_EMPTY_CURE}.")
        if topic not in bag.types:
            raise FieryError(f"{bag.path} has {problem}")

    # An uncalibrated image that is named like the cameras' is one of them, not some tool's output.
    cameras = [*pipeline.selection.cameras.values()]
    names = {camera.name for camera in cameras}
    uncalibrated = [camera for camera in rig.cameras if unused.get(camera.image) == NO_CALIBRATION]
    cameras += [camera for camera in uncalibrated if camera.name in names or not names]
    if not cameras and (empty := [t for t, kind in bag.empty.items() if kind in topics.IMAGES]):
        raise FieryError(
            f"{bag.path} has no message on {', '.join(sorted(set(empty)))}: {_EMPTY_CURE}."
        )
    if not cameras and any(map(_FOXGLOVE_IMAGE.fullmatch, bag.types.values())):
        raise FieryError(f"{bag.path} has Foxglove's images, not sensor_msgs': {FOREIGN_CURE}.")
    if not cameras:
        raise FieryError(
            f"{bag.path} has no cameras: record sensor_msgs/Image or CompressedImage topics with "
            "their camera_info, or name them in the setting cameras."
            + "".join(f" {topic} {reason}." for topic, reason in unused.items())
        )
    for camera in cameras:
        require(camera.image, f"no images on {camera.image}: correct the setting cameras.")
        require(
            camera.info,
            f"no calibration for {camera.image}: record {camera.info}, or set cameras to leave "
            "it out, or camera_infos to name another topic.",
        )
    if rig.odometry:
        require(rig.odometry, f"nothing on {rig.odometry}: correct the setting odometry_topic.")
    elif not (settings.odom_frame and settings.base_frame):
        require(
            rig.tf,
            "no ego poses: record /tf or a nav_msgs/Odometry or PoseStamped topic; among several, "
            "set odometry_topic.",
        )
