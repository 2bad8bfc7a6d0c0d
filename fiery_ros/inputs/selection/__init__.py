"""Finds which image topics are the vehicle's cameras, from their messages and their mounts."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Calibration
from fiery_ros.errors import FrameError
from fiery_ros.geometry import BODY_FROM_OPTICAL, Pose
from fiery_ros.inputs.calibration import baseline_m, read_calibration, rectified_from_raw
from fiery_ros.inputs.images import ImageFormat
from fiery_ros.inputs.selection import rules
from fiery_ros.inputs.selection.lens_poses import rolled_with_x_forward, stereo_offset
from fiery_ros.inputs.topics import CameraTopics, Rig
from fiery_ros.message_fields import Message, frame_name

NO_CALIBRATION = "has no camera_info, beside it or in its frame"
_FRAMES_KEPT = 64  # Of one topic: some drivers count their images in frame_id.


class CameraSelection:
    """A topic counts as a camera until something speaks against it, so no first image is lost.

    Call `update` after giving it anything new.
    """

    def __init__(self, given_mounts: Collection[str]) -> None:
        self._given_mounts = given_mounts
        self.rig = Rig()
        self.images: dict[str, ImageFormat] = {}  # Of each topic's first image
        self.mounts: dict[str, Pose | None] = {}  # By frame. None for one that stands in the world
        self.places_m: list[NDArray[np.float64]] = []  # Of all frames on the ego
        self._infos = defaultdict[str, dict[str, Message]](dict)  # By topic, then by frame
        self.cameras: dict[str, CameraTopics] = {}  # By image topic
        self.frame_from_lens: dict[str, Pose] = {}  # Likewise
        self.unused: dict[str, str] = {}  # The reason, by topic

    def add_info(self, topic: str, info: Message) -> bool:
        """Whether it is the first of its frame on its topic."""
        infos, frame = self._infos[topic], frame_name(info.header.frame_id)
        is_new = infos.pop(frame, None) is None
        infos[frame] = info  # The newest is the last.
        if len(infos) > _FRAMES_KEPT:
            del infos[next(iter(infos))]
        return is_new

    def update(self) -> None:
        rig = self.rig
        found = [self._candidate(self._paired(camera)) for camera in rig.cameras]
        reasons = dict[str, str]()
        if rig.is_searched:
            reasons = {one.topics.image: why for one in found if (why := self._lack(one))}
            reasons |= rules.unused([one for one in found if one.topics.image not in reasons])
        used = {one.topics.image: one for one in found if one.topics.image not in reasons}
        self.cameras = {topic: one.topics for topic, one in used.items()}
        spare = {*rig.infos} - {camera.info for camera in self.cameras.values()}
        reasons |= dict.fromkeys(spare, "belongs to no camera in use")
        self.unused = dict(sorted((reasons | rig.unused).items()))

        mounts = {topic: one.mount for topic, one in used.items() if one.mount is not None}
        turned = rolled_with_x_forward(mounts)
        for topic, one in used.items():
            is_placed = bool(self._given_by_topic(one.topics))
            offset = np.eye(4) if is_placed else stereo_offset(one, found, self.places_m)
            self.frame_from_lens[topic] = BODY_FROM_OPTICAL @ offset if topic in turned else offset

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
        image, info = self.images.get(camera.image), self._info(camera)
        frame_id = self._given_by_topic(camera) or frame_id or (image.frame if image else "")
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

    def _lack(self, one: rules.Candidate) -> str:
        """Why it can be no camera, whatever the other topics hold."""
        has_none_of_several = one.image and self._infos[one.topics.info] and one.info_frame is None
        if one.topics.info not in self.rig.infos or has_none_of_several:
            return NO_CALIBRATION
        is_in_world = one.frame in self.mounts and one.mount is None
        return "stands still in the world, and is not on the vehicle" if is_in_world else ""

    def _given_by_topic(self, camera: CameraTopics) -> str:
        names = map(frame_name, (camera.image, camera.base))
        return next((name for name in names if name in self._given_mounts), "")

    def _has_own_info(self, camera: CameraTopics) -> bool:
        is_shared = sum(other.info == camera.info for other in self.rig.cameras) > 1
        return camera.is_info_beside and not is_shared

    def _info(self, camera: CameraTopics) -> Message | None:
        """That of its frame. On a topic of its own, or with only one, the frames need not agree."""
        infos, image = self._infos[camera.info], self.images.get(camera.image)
        if image and image.frame in infos:
            return infos[image.frame]
        is_only_choice = len(infos) == 1 or self._has_own_info(camera)
        return next(reversed(infos.values()), None) if is_only_choice else None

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
            baseline_m(info),
            rectified_from_raw(info),
            self.mounts.get(frame),
        )
