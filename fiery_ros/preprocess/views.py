"""Chooses the views through which each camera looks like one of the training rig's.

The network reads range from a vehicle's size and from how far below the horizon it stands.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Calibration, Camera
from fiery_ros.geometry import Pose, invert, planar_pose, wrapped
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.training_rig import TrainingRig
from fiery_ros.preprocess.looks import Look
from fiery_ros.preprocess.projection import BEARINGS_RAD, bearings_of

# Of the training height. Further off, a stretch leaves the vehicles too tall or too flat.
HEIGHT_RATIOS = 0.6, 1.7
_GAP_RAD = math.radians(1)  # Not worth another view
_GAP_BEARINGS = _GAP_RAD / BEARINGS_RAD[1]


class View(NamedTuple):
    """It stands at the training height, and shows each point of the ground as it would there."""

    camera_from_view: Pose
    columns_px: tuple[float, float]  # Between which the camera has pixels for it
    camera_from_ray: NDArray[np.float64]  # [3, 3]: where the camera has each of its rays


class Treatment(NamedTuple):
    """What is done with one camera's images."""

    words: str  # A sentence without its subject or its full stop
    views: Sequence[View] | None = ()  # None for a plain resize, and empty to leave it out
    is_fault: bool = False

    @property
    def is_left_out(self) -> bool:
        return self.views is not None and not self.views


PLAIN = Treatment("is only resized", None)


class ViewChooser:
    """Every view has the lens, tilt and height of `rig`'s camera with the median focal length."""

    def __init__(self, rig: TrainingRig, config: ModelConfig) -> None:
        self._config, self._band = config, rig.band
        self._trained = [Look.of(camera, config) for camera in rig.cameras]
        median = np.argsort([look.intrinsics[0, 0] for look in self._trained])[
            len(rig.cameras) // 2
        ]
        self.model_camera, self._usual = rig.cameras[median], self._trained[median]
        self.intrinsics = self._usual.intrinsics.copy()
        self.intrinsics[0, 2] = config.image_hw[1] / 2
        self._width_rad = 2 * math.atan(self.intrinsics[0, 2] / self.intrinsics[0, 0])
        self.knows_lens = lru_cache(maxsize=32)(self._knows_lens)
        self._cached = lru_cache(maxsize=16)(self._choose)

    def __call__(self, cameras: Sequence[Camera], base_height_m: float = 0) -> list[Treatment]:
        ground_from_base = planar_pose(0, 0, 0, base_height_m)
        mounts = ((ground_from_base @ c.base_from_camera).round(5).tobytes() for c in cameras)
        return self._cached(
            tuple((c.name, c.calibration, mount) for c, mount in zip(cameras, mounts, strict=True))
        )

    def _knows_lens(self, calibration: Calibration) -> bool:
        """If not, a camera is resampled whatever its mount."""
        ours = Look.of(Camera("", calibration, np.eye(4)), self._config)
        return any(self._share_lens(ours, look) for look in self._trained)

    def _share_lens(self, one: Look, other: Look) -> bool:
        return bool(one.difference(other).focal_share <= self._band.focal_share)

    def _choose(self, rig: tuple[tuple[str, Calibration, bytes], ...]) -> list[Treatment]:
        cameras = [Camera(*c[:2], np.frombuffer(c[2]).reshape(4, 4)) for c in rig]
        is_plain = np.array([*map(self._is_like_training, cameras)])
        sees = np.array([*map(bearings_of, cameras)])
        faults = {}
        for index in np.flatnonzero(~is_plain).tolist():
            if fault := self._fault(cameras[index], sees[index]):
                faults[index], sees[index] = fault, False
        left_out = {}
        for index, fault in faults.items():
            heading = round(cameras[index].heading_rad / BEARINGS_RAD[1])
            is_missed = not sees[:, heading].any()
            cure = fault[1] if is_missed else "Other cameras look that way"
            left_out[index] = Treatment(f"is left out: {fault[0]}. {cure}", (), is_missed)
        # The narrowest goes first. Of equals, a plain camera stays, and then the earlier one.
        for index in np.lexsort((-np.arange(len(cameras)), is_plain, sees.sum(1))).tolist():
            if names := [cameras[other].name for other in self._covering(index, sees)]:
                words = f"is left out: it adds no bearing to {' and '.join(names)}"
                left_out[index], sees[index] = Treatment(words), False

        # A bearing is left to a plain camera, or else to the one that looks most nearly along it.
        offsets_rad = wrapped(BEARINGS_RAD - [[camera.heading_rad] for camera in cameras])
        owners = np.where(sees, np.abs(offsets_rad) * ~is_plain[:, None], np.inf).argmin(0)
        chosen = []
        for index, (camera, offset_rad, seen) in enumerate(
            zip(cameras, offsets_rad, sees, strict=True)
        ):
            if index in left_out or is_plain[index]:
                chosen.append(left_out.get(index, PLAIN))
            else:
                views = self._views(camera, offset_rad[seen], offset_rad[seen & (owners == index)])
                count = f"{len(views)} view{'s' * (len(views) > 1)}"
                chosen.append(Treatment(f"is resampled to {count} like the training rig's", views))
        return chosen

    def _is_like_training(self, camera: Camera) -> bool:
        """The network tells a rarer lens by the part of the ego that it shows, so by its place."""
        ours = Look.of(camera, self._config)
        return any(
            np.less_equal(ours.difference(look), self._band).all()
            and (self._share_lens(look, self._usual) or ours.has_place_of(look))
            for look in self._trained
        )

    def _fault(self, camera: Camera, seen: NDArray[np.bool_]) -> tuple[str, str] | None:
        """Why resampling cannot serve it, and the cure."""
        height_m = camera.base_from_camera[2, 3]
        lowest_m, highest_m = np.multiply(HEIGHT_RATIOS, self._usual.position_m[2])
        if not lowest_m <= height_m <= highest_m:
            served = f"the checkpoint serves {lowest_m:.2f} to {highest_m:.2f} m"
            return (
                f"it is {height_m:.2f} m above the ground, and {served}",
                "Fine-tune for this rig, or set base_height_m if the base frame is off the ground",
            )
        return None if seen.any() else ("it does not show the far road", "Check its mount")

    def _covering(self, index: int, sees: NDArray[np.bool_]) -> list[int]:
        """The cameras that make this one of no use.

        Two neighbours do not replace a camera that fills a view: it sees the ground between them.
        """
        others = [i for i in np.flatnonzero((sees & sees[index]).any(1)).tolist() if i != index]
        is_narrow = sees[index].sum() * BEARINGS_RAD[1] < self._width_rad * 0.75
        for group in [*([other] for other in others), *[others] * bool(is_narrow)]:
            if (sees[index] & ~sees[group].any(0)).sum() <= _GAP_BEARINGS:
                return group
        return []

    def _views(
        self, camera: Camera, seen_rad: NDArray[np.float64], owned_rad: NDArray[np.float64]
    ) -> list[View]:
        """The fewest that cover its own bearings, and one at least. Angles are from its heading."""
        right_rad, left_rad, half_rad = seen_rad.min(), seen_rad.max(), self._width_rad / 2
        middle_rad = (right_rad + left_rad) / 2
        first_rad, last_rad = np.sort(owned_rad)[[0, -1]] if len(owned_rad) else [middle_rad] * 2
        count = max(math.ceil((last_rad - first_rad - _GAP_RAD) / self._width_rad), 1)
        yaws_rad = np.linspace(first_rad, last_rad, 2 * count + 1)[1::2].clip(
            min(right_rad + half_rad, middle_rad), max(left_rad - half_rad, middle_rad)
        )
        mount, views = camera.base_from_camera, []
        # A ray meets the ground in the same place if its slope goes with the height.
        stretch = np.diag([1, 1, mount[2, 3] / self._usual.position_m[2]])
        for yaw_rad in yaws_rad:
            turn = planar_pose(0, 0, camera.heading_rad + yaw_rad - self._usual.heading_rad)
            base_from_view = turn @ self.model_camera.base_from_camera
            base_from_view[:2, 3] = mount[:2, 3]
            edges_rad = (np.array([left_rad, right_rad]) - yaw_rad).clip(-half_rad, half_rad)
            left_px, right_px = self.intrinsics[0, 2] - self.intrinsics[0, 0] * np.tan(edges_rad)
            camera_from_ray = mount[:3, :3].T @ stretch @ base_from_view[:3, :3]
            views.append(View(invert(mount) @ base_from_view, (left_px, right_px), camera_from_ray))
        return views
