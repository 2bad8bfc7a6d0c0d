"""The frames of a bag, with its cameras, calibration and poses found by themselves."""

from collections.abc import Iterator
from itertools import chain, islice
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
from fiery_ros.settings import Settings

_NO_FRAME = "Its cameras never send together: put them on one clock."
_EMPTY_CURE = "record again, with the driver running and a QoS that matches its publisher's"


class Recording:
    def __init__(self, bag: Bag, settings: Settings) -> None:
        """Raises `FieryError` at once if the bag's topics show that it cannot give frames."""
        self._bag, self._logged_ns = bag, 0
        self.rig, settings = rig_of(bag, settings), _absolute(settings)
        _check_topics(bag, self.rig, settings)
        self.health = Health(lambda: self._logged_ns / NS_PER_S)
        adapters = RosAdapters(new, TransformTree(), unpack_pixels)
        self._pipeline = InputPipeline(settings, adapters, self.health)
        self._pipeline.use(self.rig)
        self.most_frames = max(bag.count([camera.image]) for camera in self.rig.cameras)

    def frames(self) -> Iterator[Frame]:
        """Raises `FieryError` at once if there is not one, before an engine is built for it."""
        frames = self._read()
        return chain([next(frames)], frames)

    def _read(self) -> Iterator[Frame]:
        bag, pipeline = self._bag, self._pipeline
        # What is sent once holds from the start, wherever the recorder happened to put it.
        infos = [first for c in self.rig.cameras for first in islice(bag.messages([c.info]), 1)]
        for topic, _, message in [*bag.messages([self.rig.tf_static]), *infos]:
            pipeline.take(topic, message)

        images = [camera.image for camera in self.rig.cameras]
        poses = [self.rig.tf, self.rig.odometry]
        for topic, self._logged_ns, message in in_order(bag, pipeline.topics, images, poses):
            yield from pipeline.take(topic, message)
        yield from pipeline.finish()
        if not self.health.pose_source:
            problems = (camera.problem for camera in self.health.cameras.values())
            cause = self.health.last_drop or next(filter(None, problems), _NO_FRAME)
            raise FieryError(f"{bag.path} gives no frame. {cause} {bag.damage}".strip())


def rig_of(bag: Bag, settings: Settings) -> topics.Rig:
    return topics.find_rig(bag.types, _absolute(settings), _odometry_in_use(bag, settings))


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


def _check_topics(bag: Bag, rig: topics.Rig, settings: Settings) -> None:
    def require(topic: str, problem: str) -> None:
        if topic in bag.empty:
            raise FieryError(f"{bag.path} has no message on {topic}: {_EMPTY_CURE}.")
        if topic not in bag.types:
            raise FieryError(f"{bag.path} has {problem}")

    # An uncalibrated image that is named like the cameras' is one of them, not some tool's output.
    names = {camera.name for camera in rig.cameras}
    cameras = [*rig.cameras, *(c for c in rig.uncalibrated if c.name in names or not names)]
    if not cameras and (empty := [t for t, kind in bag.empty.items() if kind in topics.IMAGES]):
        raise FieryError(
            f"{bag.path} has no message on {', '.join(sorted(set(empty)))}: {_EMPTY_CURE}."
        )
    if not cameras and any("foxglove" in kind for kind in bag.types.values()):
        raise FieryError(f"{bag.path} has Foxglove's images, not sensor_msgs': {FOREIGN_CURE}.")
    if not cameras:
        raise FieryError(
            f"{bag.path} has no cameras: record sensor_msgs/Image or CompressedImage topics with "
            "their camera_info, or name them in the setting cameras."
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
