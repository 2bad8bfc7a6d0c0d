"""What goes into the predictor: calibrated cameras, their exposures, and frames of those."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fiery_ros import limits
from fiery_ros.errors import FrameError
from fiery_ros.geometry import Pose, is_rigid

Rgb = NDArray[np.uint8]
Image = Rgb | bytes  # Pixels, or a JPEG
ImageSource = Image | Callable[[], Image] | Future[Any]

_OPENCV_COEFFICIENT_COUNTS = (4, 5, 8, 12, 14)


@dataclass(frozen=True)
class Calibration:
    """A pinhole model in pixels, for images of `width` by `height`.

    `distortion` holds OpenCV's coefficients, of its fisheye model if `fisheye`.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(map(float, self.distortion)))
        positive = self.width, self.height, self.fx, self.fy
        if (
            not np.isfinite([*positive, self.cx, self.cy, *self.distortion]).all()
            or min(positive) <= 0
        ):
            raise FrameError(
                f"The calibration has a size of {self.width}x{self.height} and focal lengths of "
                f"{self.fx:g} and {self.fy:g}, or a value that is not finite: calibrate the camera."
            )
        if problem := limits.oversize(self.width, self.height):
            raise FrameError(f"The calibration's size of {problem}: bin or scale the images.")
        counts = (4,) if self.fisheye else (0, *_OPENCV_COEFFICIENT_COUNTS)
        if len(self.distortion) not in counts:
            raise FrameError(
                f"The calibration has {len(self.distortion)} distortion coefficients: "
                f"its model takes {' or '.join(map(str, counts))}."
            )

    def scaled(self, width: int, height: int) -> "Calibration":
        """For the same view at another size."""
        x, y = width / self.width, height / self.height
        lens = self.fx * x, self.fy * y, self.cx * x, self.cy * y
        return Calibration(width, height, *lens, self.distortion, self.fisheye)

    @property
    def distorts(self) -> bool:
        return self.fisheye or any(self.distortion)

    @property
    def matrix(self) -> NDArray[np.float64]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])


@dataclass(frozen=True, eq=False)
class Camera:
    """`base_from_camera` is the mount. Camera axes are optical: x right, y down, z forward."""

    name: str
    calibration: Calibration
    base_from_camera: Pose

    def __post_init__(self) -> None:
        mount = _checked_copy(self.base_from_camera, f"The mount of {self.name}")
        object.__setattr__(self, "base_from_camera", mount)

    @property
    def heading_rad(self) -> float:
        return float(np.arctan2(self.base_from_camera[1, 2], self.base_from_camera[0, 2]))

    @property
    def pitch_rad(self) -> float:
        """Positive downwards."""
        right, down, ahead = self.base_from_camera[2, :3]  # How far each axis points up
        return float(np.arctan2(-ahead, np.hypot(right, down)))

    @property
    def roll_rad(self) -> float:
        """Positive with the right side down."""
        right, down = self.base_from_camera[2, :2]
        return float(np.arctan2(-right, -down))


@dataclass(frozen=True, eq=False)
class Exposure:
    """One image, with the ego's pose at the moment it was taken.

    `image` is uint8 RGB `[height, width, 3]`, a JPEG's bytes, a function that returns either, or a
    result of `Predictor.receive`. A function is called at most once, on any thread.
    `Predictor.add` leaves a frame without arrays until a forecast needs it.
    """

    camera: Camera
    stamp_ns: int
    odom_from_base: Pose
    image: ImageSource

    def __post_init__(self) -> None:
        pose = _checked_copy(self.odom_from_base, f"The ego's pose for {self.camera.name}")
        object.__setattr__(self, "odom_from_base", pose)


@dataclass(frozen=True, eq=False)
class Frame:
    """One exposure from each camera. Its time and pose are those of the newest.

    Frames share a history only while they agree in all three names.
    """

    exposures: Sequence[Exposure]
    odom_frame: str = "odom"
    base_frame: str = "base_link"
    pose_source: str = ""
    base_height_m: float = 0.0  # Of the base frame, above the ground

    def __post_init__(self) -> None:
        object.__setattr__(self, "exposures", tuple(self.exposures))
        if not 1 <= len(self.exposures) <= limits.CAMERAS:
            raise FrameError(
                f"The frame has {len(self.exposures) or 'no'} exposures: "
                f"give it one for each of 1 to {limits.CAMERAS} cameras."
            )

    @property
    def stamp_ns(self) -> int:
        return int(self._newest.stamp_ns)

    @property
    def odom_from_base(self) -> Pose:
        return self._newest.odom_from_base

    @property
    def _newest(self) -> Exposure:
        return max(self.exposures, key=lambda exposure: exposure.stamp_ns)


def _checked_copy(matrix: ArrayLike, subject: str) -> Pose:
    pose = np.array(matrix, np.float64)
    if not is_rigid(pose):
        raise FrameError(f"{subject} is not a finite, rigid 4x4 transform: check its source.")
    return pose
