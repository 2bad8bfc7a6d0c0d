"""Chooses the views through which each camera looks like one of the training rig's.

The network reads range from a vehicle's size and from how far below the horizon it stands.
"""

import logging
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Calibration, Camera
from fiery_ros.geometry import Pose, invert, planar_pose, wrapped
from fiery_ros.model.config import ModelConfig
from fiery_ros.preprocess.fitting import Placement
from fiery_ros.preprocess.projection import BEARINGS_RAD, bearings_of

# nuScenes' own cameras lie within half of each of these.
FOCAL_TOLERANCE, HORIZON_TOLERANCE_RAD, ROLL_TOLERANCE_RAD = 0.04, *np.radians([1.7, 2.0])
# The network tells a rarer lens by the part of the ego that it shows, so it must be mounted alike.
HEADING_TOLERANCE_RAD, PLACE_TOLERANCE_M = math.radians(30), 0.5
_GAP_RAD = math.radians(1)  # Not worth another view

_log = logging.getLogger(__name__)


class View(NamedTuple):
    camera_from_view: Pose  # A rotation
    columns_px: tuple[float, float]  # Between which the camera has pixels for it


class _Look(NamedTuple):
    """What the network would get from a camera by plain resizing."""

    intrinsics: NDArray[np.float64]
    position_m: NDArray[np.float64]
    heading_rad: float
    horizon_px: float
    roll_rad: float

    @classmethod
    def of(cls, camera: Camera, config: ModelConfig) -> "_Look":
        intrinsics = Placement.of(camera.calibration, config).intrinsics(camera.calibration)
        right, down, ahead = camera.base_from_camera[2, :3]  # How far each axis points up
        horizon_px = intrinsics[1, 2] + intrinsics[1, 1] * ahead / (math.hypot(right, down) or 1e-9)
        position_m, roll_rad = camera.base_from_camera[:3, 3], math.atan2(right, -down)
        return cls(intrinsics, position_m, camera.heading_rad, horizon_px, roll_rad)

    def has_lens_of(self, other: "_Look") -> bool:
        return np.allclose(self.intrinsics.diagonal(), other.intrinsics.diagonal(), FOCAL_TOLERANCE)

    def has_tilt_of(self, other: "_Look") -> bool:
        pitch_rad = (self.horizon_px - other.horizon_px) / self.intrinsics[1, 1]
        roll_rad = wrapped(self.roll_rad - other.roll_rad)
        return bool(abs(pitch_rad) < HORIZON_TOLERANCE_RAD and abs(roll_rad) < ROLL_TOLERANCE_RAD)

    def has_place_of(self, other: "_Look") -> bool:
        is_near = math.dist(self.position_m, other.position_m) < PLACE_TOLERANCE_M
        turn_rad = float(wrapped(self.heading_rad - other.heading_rad))
        return is_near and abs(turn_rad) < HEADING_TOLERANCE_RAD


class ViewChooser:
    """Every view has the lens and the tilt of `rig`'s camera with the median focal length."""

    def __init__(self, rig: Sequence[Camera], config: ModelConfig) -> None:
        self._config, self._trained = config, [_Look.of(camera, config) for camera in rig]
        median = np.argsort([look.intrinsics[0, 0] for look in self._trained])[len(rig) // 2]
        self.model_camera, self._usual = rig[median], self._trained[median]
        self._heights_m = np.array([camera.base_from_camera[2, 3] for camera in rig])
        self.intrinsics = self._usual.intrinsics.copy()
        self.intrinsics[0, 2] = config.image_hw[1] / 2
        self._width_rad = 2 * math.atan(self.intrinsics[0, 2] / self.intrinsics[0, 0])
        self._said: set[str] = set()
        self.knows_lens = lru_cache(maxsize=32)(self._knows_lens)
        self._cached = lru_cache(maxsize=16)(self._choose)

    def __call__(self, cameras: Sequence[Camera]) -> list[list[View] | None]:
        """None for a camera that is like the training rig's as it is."""
        mounts = (camera.base_from_camera.round(5).tobytes() for camera in cameras)
        return self._cached(
            tuple((c.name, c.calibration, mount) for c, mount in zip(cameras, mounts, strict=True))
        )

    def _knows_lens(self, calibration: Calibration) -> bool:
        """If not, a camera is resampled whatever its mount."""
        ours = _Look.of(Camera("", calibration, np.eye(4)), self._config)
        return any(map(ours.has_lens_of, self._trained))

    def _choose(self, rig: tuple[tuple[str, Calibration, bytes], ...]) -> list[list[View] | None]:
        cameras = [Camera(*c[:2], np.frombuffer(c[2]).reshape(4, 4)) for c in rig]
        is_plain = np.array([*map(self._is_like_training, cameras)])
        offsets_rad = wrapped(BEARINGS_RAD - [[camera.heading_rad] for camera in cameras])
        sees = np.array([*map(bearings_of, cameras)])
        # A bearing is left to a plain camera, or else to the one that looks most nearly along it.
        owners = np.where(sees, np.abs(offsets_rad) * ~is_plain[:, None], np.inf).argmin(0)
        chosen: list[list[View] | None] = []
        for index, camera in enumerate(cameras):
            offset_rad, seen = offsets_rad[index], sees[index]
            owned_rad = offset_rad[seen & (owners == index)]
            views = None if is_plain[index] else self._views(camera, offset_rad[seen], owned_rad)
            chosen.append(views)
            self._report(camera, views)
        return chosen

    def _is_like_training(self, camera: Camera) -> bool:
        ours = _Look.of(camera, self._config)
        return any(
            ours.has_lens_of(look)
            and ours.has_tilt_of(look)
            and (look.has_lens_of(self._usual) or ours.has_place_of(look))
            for look in self._trained
        )

    def _views(
        self, camera: Camera, seen_rad: NDArray[np.float64], owned_rad: NDArray[np.float64]
    ) -> list[View]:
        """The fewest that cover its own bearings, and one at least. Angles are from its heading."""
        if not len(seen_rad):
            return []
        right_rad, left_rad, half_rad = seen_rad.min(), seen_rad.max(), self._width_rad / 2
        middle_rad = (right_rad + left_rad) / 2
        first_rad, last_rad = np.sort(owned_rad)[[0, -1]] if len(owned_rad) else [middle_rad] * 2
        count = max(math.ceil((last_rad - first_rad - _GAP_RAD) / self._width_rad), 1)
        yaws_rad = np.linspace(first_rad, last_rad, 2 * count + 1)[1::2].clip(
            min(right_rad + half_rad, middle_rad), max(left_rad - half_rad, middle_rad)
        )
        views = []
        for yaw_rad in yaws_rad:
            turn = planar_pose(0, 0, camera.heading_rad + yaw_rad - self._usual.heading_rad)
            camera_from_view = (
                invert(camera.base_from_camera) @ turn @ self.model_camera.base_from_camera
            )
            camera_from_view[:3, 3] = 0
            edges_rad = (np.array([left_rad, right_rad]) - yaw_rad).clip(-half_rad, half_rad)
            left_px, right_px = self.intrinsics[0, 2] - self.intrinsics[0, 0] * np.tan(edges_rad)
            views.append(View(camera_from_view, (left_px, right_px)))
        return views

    def _report(self, camera: Camera, views: list[View] | None) -> None:
        height_m = camera.base_from_camera[2, 3]
        if np.abs(self._heights_m - height_m).min() > PLACE_TOLERANCE_M:
            self._say(
                logging.WARNING,
                f"{camera.name} is {height_m:.1f} m above the base frame, and the checkpoint was "
                f"trained at {np.median(self._heights_m):.1f} m, so its ranges may be wrong: put "
                "base_frame on the ground, or fine-tune.",
            )
        if views:
            self._say(logging.INFO, f"{camera.name} is resampled to the training rig's lens.")
        elif views is not None:
            self._say(logging.WARNING, f"{camera.name} is left out: it does not show the far road.")

    def _say(self, level: int, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            _log.log(level, text)
