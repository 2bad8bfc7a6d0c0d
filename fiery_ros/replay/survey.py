"""Reads a whole recording as replay would, without the network, and notes what it finds."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import median

from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.camera import Camera, Frame
from fiery_ros.diagnostics.camera_health import CameraHealth
from fiery_ros.errors import FieryError, FrameError
from fiery_ros.geometry import NS_PER_S
from fiery_ros.inputs.selection import CameraSelection
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.download import OFFICIAL_FILES
from fiery_ros.model.training_rig import LYFT_RIG, NUSCENES_RIG
from fiery_ros.prediction.motion import jumps
from fiery_ros.preprocess.pixels import pinhole_image_of
from fiery_ros.preprocess.views import Treatment, ViewChooser
from fiery_ros.settings import Settings


@dataclass
class Survey:
    selection: CameraSelection
    cameras: dict[str, Camera] = field(default_factory=dict)  # Those that were in a frame
    health: dict[str, CameraHealth] = field(default_factory=dict)
    rates_hz: dict[str, float] = field(default_factory=dict)
    skews_s: list[float] = field(default_factory=list)  # One for each frame
    run: list[Frame] = field(default_factory=list)  # The last two frames, if no jump parts them
    treatments: dict[str, Treatment] = field(default_factory=dict)
    ground: str = ""
    problems: list[str] = field(default_factory=list)

    @property
    def last(self) -> Frame | None:
        return self.run[-1] if self.run else None

    @property
    def settings(self) -> dict[str, object]:
        """What was found, as the node's parameters."""
        found: dict[str, object] = {
            "cameras": [*self.selection.cameras],
            "camera_infos": [camera.info for camera in self.selection.cameras.values()],
        }
        if last := self.last:
            found["odometry_topic"] = "" if last.pose_source == "tf" else last.pose_source
            found |= {"odom_frame": last.odom_frame, "base_frame": last.base_frame}
        return found


def survey(path: Path, settings: Settings) -> Survey:
    """Only each camera's first image is decoded."""
    with open_bag(path) as bag:
        recording, breaks = Recording(bag, settings), Counter[str]()
        found = Survey(recording.selection)
        stamps_ns: dict[str, list[int]] = {}
        try:
            for frame in recording.frames():
                _take(found, frame, stamps_ns, breaks)
        except FieryError as error:
            found.problems.append(str(error))
        found.health = recording.health.cameras
        if not found.last:
            found.cameras = recording.pipeline.mounted_cameras()
            return found

    found.ground, cameras = recording.pipeline.ground.description, [*found.cameras.values()]
    if settings.resample and (chooser := _chooser_of(settings.checkpoint)):
        chosen = chooser(cameras, found.last.base_height_m)
        found.treatments = dict(zip(found.cameras, chosen, strict=True))
    found.problems += [f"{name} {t.words}." for name, t in found.treatments.items() if t.is_fault]
    for topic, stamps in stamps_ns.items():
        if periods_ns := [b - a for a, b in pairwise(stamps) if b > a]:
            found.rates_hz[topic] = NS_PER_S / median(periods_ns)
    frames, last_drop = recording.health.frames, recording.health.last_drop
    for topic, camera in found.health.items():
        if camera.frames_without:
            problem = f"Frames without {topic}: {camera.frames_without}. {camera.last_problem}"
            found.problems.append(problem.strip())
    counted = {
        "Frames passed over for lost images": frames["incomplete"],
        "Frames dropped": frames["dropped"],
    }
    found.problems += [f"{what}: {count}" for what, count in (counted | breaks).items() if count]
    others = last_drop and f"The last drop: {last_drop}", recording.health.mount_doubt, bag.damage
    found.problems += filter(None, others)
    return found


def _chooser_of(checkpoint: str) -> ViewChooser | None:
    """The official checkpoints' rigs are known, so those need no download and no PyTorch."""
    if checkpoint in OFFICIAL_FILES:
        return ViewChooser(LYFT_RIG if checkpoint == "lyft" else NUSCENES_RIG, ModelConfig())
    from fiery_ros.model.checkpoint import load_checkpoint

    loaded = load_checkpoint(checkpoint)
    return ViewChooser(loaded.rig, loaded.config) if loaded.rig.cameras else None


def _take(
    found: Survey, frame: Frame, stamps_ns: dict[str, list[int]], breaks: Counter[str]
) -> None:
    if found.last and frame.stamp_ns <= found.last.stamp_ns:
        breaks["Jumps back in time"] += 1
        found.run = []
    elif found.run and jumps(found.run, frame):
        breaks["Jumps of the pose"] += 1
        found.run = []
    found.run = [*found.run[-1:], frame]
    found.skews_s.append((frame.stamp_ns - min(e.stamp_ns for e in frame.exposures)) / NS_PER_S)
    for exposure in frame.exposures:
        camera = exposure.camera
        stamps_ns.setdefault(camera.name, []).append(exposure.stamp_ns)
        if camera.name not in found.cameras:
            found.cameras[camera.name] = camera
            try:
                pinhole_image_of(exposure)
            except FrameError as error:
                found.problems.append(str(error))
