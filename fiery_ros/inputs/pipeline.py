"""Input messages in, frames out: the one way in for both the node and replay."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from math import inf

from fiery_ros import limits
from fiery_ros.camera import Calibration, Camera, Exposure, Frame, ImageSource
from fiery_ros.diagnostics.health import Health
from fiery_ros.errors import FrameError
from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs import assembler
from fiery_ros.inputs.ego_source import EgoSource
from fiery_ros.inputs.ground import Ground
from fiery_ros.inputs.image_reader import Arrival, ImageReader
from fiery_ros.inputs.images import Pixels
from fiery_ros.inputs.poses import Poses, TransformBuffer
from fiery_ros.inputs.selection import CameraSelection
from fiery_ros.inputs.topics import CameraTopics, Rig
from fiery_ros.message_fields import Factory, Message, frame_name, stamp_ns_of
from fiery_ros.settings import Settings, too_many_cameras

_NO_KEYFRAME = "waits for a keyframe: publish it reliably, with one about every second."

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RosAdapters:
    """What ROS 2's own packages give the node, and `bags/` gives replay."""

    new: Factory
    transforms: TransformBuffer
    pixels_of: Callable[[Message], Pixels]


@dataclass(frozen=True)
class _Queued:
    """Takes an image message's place, so that the message is freed once it has been read."""

    header: Message
    source: ImageSource


Images = dict[str, _Queued]  # By topic


class InputPipeline:
    def __init__(self, settings: Settings, adapters: RosAdapters, health: Health) -> None:
        self._settings, self._adapters, self._health = settings, adapters, health
        self._poses = Poses(settings, adapters.transforms, adapters.new)
        self.selection = CameraSelection(self._poses.given_mounts)
        self._readers: dict[str, ImageReader] = {}
        self.ground = Ground(settings.base_height_m, adapters.transforms.lookup)
        self._waiting: deque[Images] = deque()
        self._ready: list[Frame] = []
        # `Predictor.receive`, once there is a predictor.
        self.receive: Callable[[str, Calibration, ImageSource], ImageSource] | None = None
        self._assembler = assembler.FrameAssembler(settings.max_skew_s)
        self._mounted_on = ""  # The base frame of the selection's mounts
        self.odometry_in_use = ""  # The topic that gave the last frame its poses, if one did

    @property
    def rig(self) -> Rig:
        return self.selection.rig

    def use(self, rig: Rig) -> None:
        if rig != self.rig:
            self.selection.rig = rig
            self._select()

    @property
    def topics(self) -> list[str]:
        """Everything that `take` wants. That gets less as the cameras become known."""
        poses = filter(None, [self.rig.tf_static, self.rig.tf, self.rig.odometry])
        return [*poses, *self.selection.topics]

    def look_at(self, topic: str, messages: Iterable[Message]) -> None:
        """Learns beforehand what a topic holds. Otherwise `take` does, from its first image."""
        reader = ImageReader(topic, self._adapters.pixels_of)
        for image in (image for message in messages for image in reader.add(message)):
            if self._knows(topic, image):
                break

    def take(self, topic: str, message: Message) -> list[Frame]:
        """The frames that `message` completes. It decodes nothing but video."""
        if topic in (self.rig.tf, self.rig.tf_static):
            self._poses.add_transforms(message, static=topic == self.rig.tf_static)
        elif topic == self.rig.odometry:
            self._poses.add_odometry(topic, message)
        elif hasattr(message, "distortion_model"):
            if self.selection.add_info(topic, message):
                self._select()
        elif any(topic == camera.image for camera in self.rig.cameras):
            self._take_message(topic, message)
        self._release(self._settings.pose_timeout_s)
        return self._hand_over()

    def finish(self) -> list[Frame]:
        """At the end of the input, stop waiting."""
        held = [(topic, one) for topic, reader in self._readers.items() for one in reader.finish()]
        for topic, image in sorted(held, key=lambda pair: stamp_ns_of(pair[1])):
            self._take_image(topic, image)
        self._follow(self._assembler.finish())
        self._release(-inf)
        return self._hand_over()

    def mounted_cameras(self) -> dict[str, Camera]:
        """Those with a calibration and a fixed mount, which takes neither a frame nor a pose."""
        base, cameras = frame_name(self._settings.base_frame) or "base_link", {}
        for name, topics in self.selection.cameras.items():
            with suppress(FrameError):
                cameras[name] = self._camera(topics, base, "", 0)
        return cameras

    def _hand_over(self) -> list[Frame]:
        frames, self._ready = self._ready, []
        return frames

    def _select(self) -> None:
        self.selection.update()
        self._assembler.watch([*self.selection.cameras])
        self._health.watch([*self.selection.cameras], self.selection.unused)

    def _knows(self, topic: str, image: Arrival) -> bool:
        if topic not in self.selection.images and (found := image.format()):
            self.selection.images[topic] = found
            self._select()
        return topic in self.selection.images

    def _take_message(self, topic: str, message: Message) -> None:
        if topic not in self._readers:
            self._readers[topic] = ImageReader(topic, self._adapters.pixels_of)
        reader = self._readers[topic]
        images = reader.add(message)
        if images:
            self._knows(topic, images[0])
        if topic in self.selection.cameras:
            self._health.heard(topic)
            if reader.needs_keyframe:
                self._health.suspect(topic, f"{topic} {_NO_KEYFRAME}")
        for image in images:
            self._take_image(topic, image)

    def _take_image(self, topic: str, image: Arrival) -> None:
        if not (camera := self.selection.cameras.get(topic)):
            return
        source = image.source
        if self.receive and self.selection.is_calibration_sure(camera):
            with suppress(FrameError):  # The frame will wait for its calibration, and say so.
                source = self.receive(topic, self.selection.calibration(camera), source)
        self._follow(self._assembler.add(topic, stamp_ns_of(image), _Queued(image.header, source)))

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
        self._poses.advance_to(_stamp_ns(images))
        frames = [self.selection.frame_of(*pair) for pair in self._in_use(images)]
        source = self._poses.source(self._poses.one_on_ego(frames), self.rig.odometry)
        # The newest image's pose comes last, so asking for it first fails soonest.
        self._poses.odom_from_base(source, _stamp_ns(images))
        self._find_mounts(source, _stamp_ns(images))
        pairs = self._in_use(images)
        exposures = [self._exposure(camera, images[camera.image], source) for camera, _ in pairs]
        if len(self.selection.cameras) > limits.CAMERAS:  # Only now has each lens counted once.
            raise FrameError(too_many_cameras(len(self.selection.cameras)))
        self._health.posed(f"{source.base} in {source.odom}, from {source.name}")
        if self._poses.given_mounts and len(pairs) == len(self.selection.cameras):
            self._check_mounts({self.selection.frame_of(*pair) for pair in pairs})
        self.odometry_in_use = source.name if source.odometry else ""
        base_height_m = self.ground.base_height_m(source.base, _stamp_ns(images))
        return Frame(exposures, source.odom, source.base, source.name, base_height_m)

    def _in_use(self, images: Images) -> list[tuple[CameraTopics, str]]:
        """The cameras among these that are still in use, and the frames of their images."""
        cameras = self.selection.cameras
        pairs = [(cameras[t], image.header.frame_id) for t, image in images.items() if t in cameras]
        if not pairs:
            raise FrameError(f"{', '.join(images)} turned out to be no camera of the vehicle.")
        return pairs

    def _find_mounts(self, source: EgoSource, stamp_ns: int) -> None:
        selection, poses = self.selection, self._poses
        if source.base != self._mounted_on:
            self._mounted_on, selection.mounts = source.base, {}
        known = len(selection.mounts)
        for frame in {*map(selection.frame_of, self.rig.cameras)} - selection.mounts.keys():
            with suppress(FrameError):
                mount = poses.base_from_camera(source.base, frame, stamp_ns)
                selection.mounts[frame] = None if poses.stands_in_world(source, frame) else mount
        if len(selection.mounts) > known:
            selection.places_m = poses.places_m(source.base, stamp_ns)
            self._select()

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

    def _exposure(self, topics: CameraTopics, image: _Queued, source: EgoSource) -> Exposure:
        stamp_ns = stamp_ns_of(image)
        camera = self._camera(topics, source.base, image.header.frame_id, stamp_ns)
        return Exposure(
            camera, stamp_ns, self._poses.odom_from_base(source, stamp_ns), image.source
        )

    def _camera(self, topics: CameraTopics, base: str, frame_id: str, stamp_ns: int) -> Camera:
        selection = self.selection
        calibration = selection.calibration(topics)
        mount = self._poses.base_from_camera(base, selection.frame_of(topics, frame_id), stamp_ns)
        return Camera(topics.image, calibration, mount @ selection.frame_from_lens[topics.image])


def _stamp_ns(images: Images) -> int:
    return max(map(stamp_ns_of, images.values()))
