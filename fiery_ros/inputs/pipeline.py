"""Input messages in, frames out: the one way in for both the node and replay."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf

from fiery_ros import limits
from fiery_ros.camera import Calibration, Camera, Exposure, Frame, ImageSource
from fiery_ros.diagnostics.health import Health
from fiery_ros.errors import FrameError
from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs import assembler
from fiery_ros.inputs.calibration import read_calibration
from fiery_ros.inputs.ego_source import EgoSource
from fiery_ros.inputs.images import BitDepth, Pixels, read_image
from fiery_ros.inputs.poses import Poses, TransformBuffer
from fiery_ros.inputs.topics import CameraTopics, Rig
from fiery_ros.message_fields import Factory, Message, frame_name, stamp_ns_of
from fiery_ros.settings import Settings

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RosAdapters:
    """What ROS 2's own packages give the node, and `bags/` gives replay."""

    new: Factory
    transforms: TransformBuffer
    pixels_of: Callable[[Message], Pixels]


@dataclass(frozen=True)
class _Arrival:
    """Takes an image message's place, so that the message is freed once it has been read."""

    header: Message
    source: ImageSource


Images = dict[str, _Arrival]  # By topic


class InputPipeline:
    def __init__(self, settings: Settings, adapters: RosAdapters, health: Health) -> None:
        self._settings, self._adapters, self._health = settings, adapters, health
        self._poses = Poses(settings, adapters.transforms, adapters.new)
        self._infos: dict[str, Message] = {}
        self._depths = defaultdict[str, BitDepth](BitDepth)
        self._waiting: deque[Images] = deque()
        self._ready: list[Frame] = []
        # `Predictor.receive`, once there is a predictor.
        self.receive: Callable[[str, Calibration, ImageSource], ImageSource] | None = None
        self.rig = Rig()
        self._cameras: dict[str, CameraTopics] = {}
        self._assembler = assembler.FrameAssembler((), settings.max_skew_s)
        self.odometry_in_use = ""  # The topic that gave the last frame its poses, if one did

    def use(self, rig: Rig) -> None:
        if rig.cameras != self.rig.cameras:
            self._follow(self._assembler.finish())
            self._release(-inf)
            self._cameras = {camera.image: camera for camera in rig.cameras}
            self._assembler = assembler.FrameAssembler([*self._cameras], self._settings.max_skew_s)
            self._health.watch([*self._cameras])
        self.rig = rig

    @property
    def topics(self) -> list[str]:
        """Everything that `take` wants."""
        cameras = [topic for camera in self.rig.cameras for topic in (camera.info, camera.image)]
        poses = filter(None, [self.rig.tf_static, self.rig.tf, self.rig.odometry])
        return [*poses, *dict.fromkeys(cameras)]

    def take(self, topic: str, message: Message) -> list[Frame]:
        """The frames that `message` completes. It does not wait for any decoding."""
        if topic in (self.rig.tf, self.rig.tf_static):
            self._poses.add_transforms(message, static=topic == self.rig.tf_static)
        elif topic == self.rig.odometry:
            self._poses.add_odometry(topic, message)
        elif topic in self._cameras:
            self._take_image(topic, message)
        else:
            self._infos[topic] = message
        self._release(self._settings.pose_timeout_s)
        return self._hand_over()

    def finish(self) -> list[Frame]:
        """At the end of the input, stop waiting."""
        self._follow(self._assembler.finish())
        self._release(-inf)
        return self._hand_over()

    def _hand_over(self) -> list[Frame]:
        frames, self._ready = self._ready, []
        return frames

    def _take_image(self, topic: str, image: Message) -> None:
        self._health.heard(topic)
        pixels_of, depth = self._adapters.pixels_of, self._depths[topic]
        source: ImageSource = partial(read_image, topic, image, pixels_of, depth)
        if self.receive:
            with suppress(FrameError):  # The frame will wait for its calibration, and say so.
                source = self.receive(topic, self._calibration(self._cameras[topic]), source)
        self._follow(self._assembler.add(topic, stamp_ns_of(image), _Arrival(image.header, source)))

    def _follow(self, events: Iterable[assembler.Event]) -> None:
        for event in events:
            match event:
                case assembler.Assembled(images, late):
                    self._health.matched(images, late)
                    self._waiting.append(images)
                case assembler.Incomplete(frames):
                    self._health.incomplete(frames)
                case assembler.ImagesLost(camera, count):
                    self._health.lost(camera, count)
                case assembler.CameraFault(camera, problem):
                    self._health.suspect(camera, f"{camera} {problem}")
                case assembler.ClockReset():
                    self._release(-inf)  # With the poses received so far
                    self._poses.restart()

    def _release(self, timeout_s: float) -> None:
        """Frames leave in order. One that lacks something waits until newer images time it out."""
        while self._waiting:
            try:
                self._ready.append(self._frame(self._waiting[0]))
            except FrameError as error:
                self._health.waiting(str(error))
                if self._may_wait(timeout_s):
                    break
                self._health.dropped(str(error))
            self._waiting.popleft()

    def _may_wait(self, timeout_s: float) -> bool:
        first, *later = self._waiting
        if later:  # What a later frame has, and the first lacks, is not coming.
            with suppress(FrameError):
                return not self._frame(later[len(later) // 2])
        waited_ns = _stamp_ns(self._waiting[-1]) - _stamp_ns(first)
        return waited_ns <= timeout_s * NS_PER_S and len(later) < limits.WAITING_FRAMES

    def _frame(self, images: Images) -> Frame:
        pairs = [(self._cameras[topic], image) for topic, image in images.items()]
        self._poses.advance_to(_stamp_ns(images))
        source = self._poses.source(self._camera_frame(*pairs[0]), self.rig.odometry)
        # The newest image's pose comes last, so asking for it first fails soonest.
        self._poses.odom_from_base(source, _stamp_ns(images))
        exposures = [self._exposure(*pair, source) for pair in pairs]
        self._health.posed(f"{source.base} in {source.odom}, from {source.name}")
        if self._poses.given_mounts and len(pairs) == len(self.rig.cameras):
            self._check_mounts({self._camera_frame(*pair) for pair in pairs})
        self.odometry_in_use = source.name if source.odometry else ""
        return Frame(exposures, source.odom, source.base, source.name)

    def _check_mounts(self, camera_frames: set[str]) -> None:
        """No error: a spare mount may be that of a camera which is left out, or has yet to come."""
        given = self._poses.given_mounts.keys()
        spare, from_tf = sorted(given - camera_frames), sorted(camera_frames - given)
        doubt = ""
        if spare and from_tf:
            doubt = (
                f"mounts names no camera with {', '.join(spare)}, while tf's mount is used for "
                f"{', '.join(from_tf)}: give a camera's frame or topic."
            )
        if doubt and doubt != self._health.mount_doubt:
            _log.warning(doubt)
        self._health.mount_doubt = doubt

    def _exposure(self, topics: CameraTopics, image: _Arrival, source: EgoSource) -> Exposure:
        stamp_ns, camera_frame = stamp_ns_of(image), self._camera_frame(topics, image)
        calibration = self._calibration(topics)
        mount = self._poses.base_from_camera(source.base, camera_frame, stamp_ns)
        return Exposure(
            Camera(topics.image, calibration, mount),
            stamp_ns,
            self._poses.odom_from_base(source, stamp_ns),
            image.source,
        )

    def _calibration(self, topics: CameraTopics) -> Calibration:
        return read_calibration(topics, self._info(topics))

    def _camera_frame(self, topics: CameraTopics, image: _Arrival) -> str:
        for topic in (topics.image, topics.image.removesuffix("/compressed")):
            if frame_name(topic) in self._poses.given_mounts:
                return frame_name(topic)
        return frame_name(image.header.frame_id or self._info(topics).header.frame_id)

    def _info(self, topics: CameraTopics) -> Message:
        if topics.info not in self._infos:
            raise FrameError(
                f"No calibration for {topics.image}: provide {topics.info}, or set camera_infos."
            )
        return self._infos[topics.info]


def _stamp_ns(images: Images) -> int:
    return max(map(stamp_ns_of, images.values()))
