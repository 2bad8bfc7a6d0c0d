"""Finds which image topics are the vehicle's cameras, from their messages and their mounts."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher

from fiery_ros.camera import Calibration
from fiery_ros.errors import FrameError
from fiery_ros.geometry import Pose
from fiery_ros.inputs.calibration import baseline_m, read_calibration
from fiery_ros.inputs.images import ImageFormat
from fiery_ros.inputs.selection import rules
from fiery_ros.inputs.topics import CameraTopics, Rig
from fiery_ros.message_fields import Message, frame_name

NO_CALIBRATION = "has no camera_info, beside it or in its frame"


class CameraSelection:
    """A topic counts as a camera until something speaks against it, so no first image is lost.

    Call `update` after giving it anything new.
    """

    def __init__(self, given_mounts: Collection[str]) -> None:
        self._given_mounts = given_mounts
        self.rig = Rig()
        self.images: dict[str, ImageFormat] = {}  # Of each topic's first image
        self.mounts: dict[str, Pose | None] = {}  # By frame. None for one that stands in the world
        self._infos = defaultdict[str, dict[str, Message]](dict)  # By topic, then by frame
        self.cameras: dict[str, CameraTopics] = {}  # By image topic
        self.unused: dict[str, str] = {}  # The reason, by topic

    def add_info(self, topic: str, info: Message) -> bool:
        """Whether it is the first of its frame on its topic."""
        infos, frame = self._infos[topic], frame_name(info.header.frame_id)
        is_new, infos[frame] = frame not in infos, info
        return is_new

    def update(self) -> None:
        rig, reasons = self.rig, dict[str, str]()
        paired = [*map(self._paired, rig.cameras)]
        for camera in paired if rig.is_searched else ():
            is_for_others = bool(self._infos[camera.info]) and self._info(camera) is None
            if camera.info not in rig.infos or (is_for_others and camera.image in self.images):
                reasons[camera.image] = NO_CALIBRATION
            elif self.mounts.get(self.frame_of(camera), True) is None:
                reasons[camera.image] = "stands still in the world, and is not on the vehicle"
        if rig.is_searched:
            reasons |= rules.unused([self._candidate(c) for c in paired if c.image not in reasons])
        self.cameras = {camera.image: camera for camera in paired if camera.image not in reasons}
        spare = {*rig.infos} - {camera.info for camera in self.cameras.values()}
        reasons |= dict.fromkeys(spare, "belongs to no camera in use")
        self.unused = dict(sorted((reasons | rig.unused).items()))

    @property
    def topics(self) -> list[str]:
        """Those of the cameras, and those that could still change the choice."""
        cameras = [
            c for c in self.rig.cameras if c.image in self.cameras or c.image not in self.images
        ]
        infos = [camera.info for camera in map(self._paired, cameras)]
        infos += [topic for topic in self.rig.infos if self.lacks_info or not self._infos[topic]]
        return [*dict.fromkeys([*infos, *(camera.image for camera in cameras)])]

    @property
    def lacks_info(self) -> bool:
        """Whether an image's calibration may yet come, on a topic that serves several cameras."""
        known = {frame for infos in self._infos.values() for frame in infos}
        seen = [(c, image.frame) for c in self.rig.cameras if (image := self.images.get(c.image))]
        return any(f and f not in known and not self._has_own_info(c) for c, f in seen)

    def frame_of(self, camera: CameraTopics, frame_id: str = "") -> str:
        """The name of its mount: a tf frame, or its topic if the setting `mounts` names that."""
        for topic in map(frame_name, (camera.image, camera.base)):
            if topic in self._given_mounts:
                return topic
        image, info = self.images.get(camera.image), self._info(camera)
        frame_id = frame_id or (image.frame if image else "")
        return frame_name(frame_id or (info.header.frame_id if info else ""))

    def calibration(self, camera: CameraTopics) -> Calibration:
        info = self._info(camera)
        if info is None:
            raise FrameError(
                f"No calibration for {camera.image}: provide {camera.info}, or set camera_infos."
            )
        image = self.images.get(camera.image)
        return read_calibration(camera, info, (image.width, image.height) if image else (0, 0))

    def is_calibration_sure(self, camera: CameraTopics) -> bool:
        """On a shared topic, another camera's stands in until its own has come."""
        image = self.images.get(camera.image)
        return self._has_own_info(camera) or bool(image and image.frame in self._infos[camera.info])

    def _has_own_info(self, camera: CameraTopics) -> bool:
        is_shared = sum(other.info == camera.info for other in self.rig.cameras) > 1
        return camera.is_info_beside and not is_shared

    def _info(self, camera: CameraTopics) -> Message | None:
        """That of its frame. If its topic has only one, the frames need not agree."""
        infos, image = self._infos[camera.info], self.images.get(camera.image)
        if image and image.frame in infos:
            return infos[image.frame]
        return next(iter(infos.values())) if len(infos) == 1 else None

    def _paired(self, camera: CameraTopics) -> CameraTopics:
        """With no camera_info beside it, the nearest by name of those in its frame."""
        image = self.images.get(camera.image)
        if camera.is_info_beside or not (image and image.frame):
            return camera
        topics = [topic for topic in self.rig.infos if image.frame in self._infos[topic]]
        nearest = max(
            topics, key=lambda t: SequenceMatcher(None, t, camera.image).ratio(), default=None
        )
        return replace(camera, info=nearest or camera.info)

    def _candidate(self, camera: CameraTopics) -> rules.Candidate:
        frame, info, calibration = self.frame_of(camera), self._info(camera), None
        with suppress(FrameError):
            calibration = self.calibration(camera)
        return rules.Candidate(
            camera,
            frame,
            self.images.get(camera.image),
            frame_name(info.header.frame_id) if info else None,
            calibration,
            baseline_m(info) if info else 0,
            self.mounts.get(frame),
        )
