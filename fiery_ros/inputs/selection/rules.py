"""Tells the vehicle's cameras from other images, and from further images of the same lens."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Calibration, Camera
from fiery_ros.geometry import Pose
from fiery_ros.inputs.images import ImageFormat
from fiery_ros.inputs.topics import NOT_A_VIEW, CameraTopics
from fiery_ros.preprocess.projection import bearings_of

_PANORAMA = 4  # Width to height. A camera's widest crops have 3.3, and a lidar's images 4 or more.
_SAME_PLACE_M, _SAME_AXIS_RAD = 0.01, math.radians(2)
_SAME_ZOOM = 1.5  # Rectifying changes a focal length by less than this factor.
_OFF_THE_EGO_M = 25, 3, 5  # No road vehicle reaches so far from its base, along x, y and z.
_CHASE_M = 2  # How far in front of a chase view the whole vehicle lies, at least
_COVERED = 0.9


@dataclass(frozen=True, eq=False)
class Candidate:
    """What is known so far of one image topic. Rules act on what is known, never on a lack."""

    topics: CameraTopics
    frame: str
    image: ImageFormat | None
    info_frame: str | None  # That of its CameraInfo
    calibration: Calibration | None
    baseline_m: NDArray[np.float64]
    rectified_from_raw: NDArray[np.float64]
    mount: Pose | None

    @property
    def camera(self) -> Camera | None:
        if self.calibration is None or self.mount is None:
            return None
        return Camera(self.topics.image, self.calibration, self.mount)


def unused(candidates: Sequence[Candidate]) -> dict[str, str]:
    """The reason for each topic that is left out, as a sentence without its subject."""
    reasons: dict[str, str] = {}
    for rule in _no_pictures, _repeats, _off_the_ego, _grey_beside_colour:
        reasons |= rule([one for one in candidates if one.topics.image not in reasons])
    return reasons


def _no_pictures(candidates: list[Candidate]) -> Iterator[tuple[str, str]]:
    for one in candidates:
        if one.image and one.image.is_measurement:
            yield one.topics.image, f"holds measurements such as depth, as {one.image.encoding}"
        elif one.image and one.image.width >= _PANORAMA * one.image.height > 0:
            size = f"{one.image.width}x{one.image.height}"
            yield one.topics.image, f"is a panorama of {size}, such as a lidar's"


def _repeats(candidates: list[Candidate]) -> Iterator[tuple[str, str]]:
    kept: list[Candidate] = []
    for one in sorted(candidates, key=_rank):
        if better := next((other for other in kept if _is_same_lens(one, other)), None):
            yield one.topics.image, f"shows the view of {better.topics.image}"
        else:
            kept.append(one)


def _rank(one: Candidate) -> tuple[float, ...]:
    """The best of a lens's images comes first. Names only decide what nothing else does."""
    topics, image = one.topics, one.image
    return (
        not topics.is_info_beside,
        image is None,
        one.calibration is None,
        bool(one.info_frame and one.info_frame != one.frame),
        image.is_grey if image else "mono" in topics.name,
        bool(NOT_A_VIEW.search(topics.image)),
        -image.width if image else 0,
        not topics.rectified,
        not topics.name.endswith(("raw", "color")),
        -SequenceMatcher(None, topics.image, one.frame).ratio(),
    )


def _is_same_lens(one: Candidate, other: Candidate) -> bool:
    if (
        one.info_frame is not None
        and one.info_frame == other.info_frame
        and one.topics.info == other.topics.info
    ):
        return True
    if one.calibration and other.calibration:
        zooms = [c.fx / c.width for c in (one.calibration, other.calibration)]
        if max(zooms) > _SAME_ZOOM * min(zooms):
            return False
    if one.frame and one.frame == other.frame:
        return math.dist(one.baseline_m, other.baseline_m) < _SAME_PLACE_M
    if one.mount is None or other.mount is None:
        return False
    is_parallel = float(one.mount[:3, 2] @ other.mount[:3, 2]) > math.cos(_SAME_AXIS_RAD)
    return is_parallel and math.dist(one.mount[:3, 3], other.mount[:3, 3]) < _SAME_PLACE_M


def _off_the_ego(candidates: list[Candidate]) -> Iterator[tuple[str, str]]:
    """If all cameras are far from the base, it is the base that is wrong."""
    mounts = {one.topics.image: one.mount for one in candidates if one.mount is not None}
    near = {t: mount for t, mount in mounts.items() if (abs(mount[:3, 3]) < _OFF_THE_EGO_M).all()}
    for topic in sorted(near, key=lambda topic: -np.linalg.norm(near[topic][:3, 3])):
        place_m, axis = near[topic][:3, 3], near[topic][:3, 2]
        ego_m = np.array([np.zeros(3), *(near[t][:3, 3] for t in near if t != topic)])
        if len(near) > 1 and ((ego_m - place_m) @ axis).min() > _CHASE_M:
            del near[topic]
    for topic in mounts.keys() - near if near else ():
        x_m, y_m, z_m = mounts[topic][:3, 3]
        yield topic, f"looks on from outside the vehicle, at ({x_m:.1f}, {y_m:.1f}, {z_m:.1f}) m"


def _grey_beside_colour(candidates: list[Candidate]) -> Iterator[tuple[str, str]]:
    """Nothing tells a thermal or event image from a grey camera's, but here neither is needed."""
    known = [(one.image, camera) for one in candidates if one.image and (camera := one.camera)]
    greys = [camera for image, camera in known if image.is_grey]
    in_colour = [bearings_of(camera) for image, camera in known if greys and not image.is_grey]
    for camera in greys if in_colour else ():
        shown = bearings_of(camera)
        if (shown & np.any(in_colour, axis=0)).sum() > _COVERED * shown.sum():
            yield camera.name, "is grey, as a thermal image is, and colour cameras cover its view"
