"""The simulated cameras: nuScenes' ring, an even ring, or any that a file describes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml
from scipy.spatial.transform import Rotation

from fiery_ros.camera import Calibration, Camera
from fiery_ros.errors import FieryError
from fiery_ros.geometry import BODY_FROM_OPTICAL, NS_PER_S, make_pose
from fiery_ros.parameter_file import UniqueKeyLoader
from fiery_ros.sim import DEFAULT_RIG

MOST_CAMERAS, LONGEST_SIDE_PX, LONGEST_DELAY_S = 12, 4096, 0.05
WIDEST_PINHOLE_DEG, WIDEST_FISHEYE_DEG = 140, 200
_LISTS = {"position_m": "[x, y, z]", "distortion": "a list of numbers"}


@dataclass(frozen=True)
class Mounted:
    """A camera as a rig file gives it. Pitch is positive downwards."""

    name: str
    position_m: Sequence[float]
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    roll_deg: float = 0.0
    fov_deg: float = 64.6  # Horizontal
    width: int = 800
    height: int = 450
    distortion: Sequence[float] = ()
    delay_s: float = 0.0
    fisheye: bool = False  # Equidistant

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)*", self.name):
            raise ValueError(f"{self.name!r} is no topic name of letters, digits and _")
        if self.fisheye and self.distortion:
            raise ValueError(f"{self.name} is a fisheye, which takes no distortion")
        widest_deg = WIDEST_FISHEYE_DEG if self.fisheye else WIDEST_PINHOLE_DEG
        limits = [("fov_deg", 1, widest_deg), ("delay_s", 0, LONGEST_DELAY_S)]
        for key, low, high in [*limits, *((k, 16, LONGEST_SIDE_PX) for k in ("width", "height"))]:
            if not low <= getattr(self, key) <= high:
                raise ValueError(f"{key} of {self.name} is not from {low} to {high}")

    @property
    def delay_ns(self) -> int:
        return round(self.delay_s * NS_PER_S)

    def camera(self) -> Camera:
        width, height = int(self.width), int(self.height)
        half_rad = math.radians(self.fov_deg) / 2
        focal_px = width / 2 / (half_rad if self.fisheye else math.tan(half_rad))
        distortion = (0, 0, 0, 0) if self.fisheye else tuple(self.distortion)
        centre_px = (width - 1) / 2, (height - 1) / 2
        lens = Calibration(width, height, focal_px, focal_px, *centre_px, distortion, self.fisheye)
        angles = self.yaw_deg, self.pitch_deg, self.roll_deg
        body = make_pose(Rotation.from_euler("ZYX", angles, degrees=True), self.position_m)
        return Camera(self.name, lens, body @ BODY_FROM_OPTICAL)


Rig = tuple[Mounted, ...]

# nuScenes' places, bearings, lenses and order of exposure, level and at half its resolution.
_NUSCENES = (
    Mounted("cam_front_left", (1.55, 0.5, 1.55), 55),
    Mounted("cam_front", (1.7, 0, 1.55), 0, delay_s=0.0076),
    Mounted("cam_front_right", (1.55, -0.5, 1.55), -55, delay_s=0.0155),
    Mounted("cam_back_left", (1.04, 0.48, 1.55), 110, delay_s=0.0426),
    Mounted("cam_back", (0.03, 0, 1.55), 180, fov_deg=89.4, delay_s=0.0327),
    Mounted("cam_back_right", (1.04, -0.48, 1.55), -110, delay_s=0.023),
)


def load_rig(name_or_path: str = DEFAULT_RIG) -> Rig:
    """`nuscenes`, a ring such as `4x100` for four cameras of 100 degrees, or a YAML file."""
    if name_or_path == DEFAULT_RIG:
        return _NUSCENES
    try:
        if ring := re.fullmatch(r"(\d+)x(\d+)", name_or_path):
            rig = _ring(min(int(ring[1]), MOST_CAMERAS + 1), int(ring[2]))
        else:
            cameras = yaml.load(Path(name_or_path).expanduser().read_bytes(), UniqueKeyLoader)
            if not isinstance(cameras, dict):
                raise ValueError("it does not map cameras' names to their keys")
            rig = tuple(_mounted(str(name).lower(), keys) for name, keys in cameras.items())
        if len({mounted.name for mounted in rig}) < len(rig):
            raise ValueError("it has a duplicate name")
        if not 1 <= len([mounted.camera() for mounted in rig]) <= MOST_CAMERAS:
            raise ValueError(f"it must have 1 to {MOST_CAMERAS} cameras")
    except (FieryError, OSError, TypeError, ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split()).rstrip(".")  # YAML's has its line in a later one.
        raise FieryError(
            f"The rig {name_or_path} is not usable ({cause}): give {DEFAULT_RIG}, "
            "a ring such as 4x100, or a file as in docs/simulator.md."
        ) from error
    return rig


def _mounted(name: str, keys: Any) -> Mounted:
    known = [field.name for field in fields(Mounted)[1:]]
    if not isinstance(keys, dict) or "position_m" not in keys:
        raise ValueError(f"{name} has no position_m")
    values: dict[str, Any] = {}
    for key, value in keys.items():
        if key not in known:
            raise ValueError(f"{name} has the key {key}, which is none of {', '.join(known)}")
        if key == "fisheye":
            if not isinstance(value, bool):
                raise ValueError(f"fisheye of {name} is {value!r}, not true or false")
            values[key] = value
            continue
        form = _LISTS.get(key, "a number")
        try:  # From text too, which is what PyYAML makes of 1e-2.
            values[key] = tuple(map(float, value)) if isinstance(value, list) else float(value)
            if (key in _LISTS) != isinstance(value, list) or (
                key == "position_m" and len(value) != 3
            ):
                raise TypeError
        except (TypeError, ValueError):
            raise ValueError(f"{key} of {name} is {value!r}, not {form}") from None
    return Mounted(name, **values)


def _ring(count: int, fov_deg: float) -> Rig:
    yaws_rad = [2 * math.pi * index / count for index in range(count)]
    places_m = [(1.3 + 0.4 * math.cos(yaw), 0.4 * math.sin(yaw), 1.55) for yaw in yaws_rad]
    fisheye = fov_deg > WIDEST_PINHOLE_DEG
    return tuple(
        Mounted(f"cam_{index}", place_m, math.degrees(yaw_rad), fov_deg=fov_deg, fisheye=fisheye)
        for index, (place_m, yaw_rad) in enumerate(zip(places_m, yaws_rad, strict=True))
    )
