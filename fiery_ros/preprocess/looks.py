"""How a camera looks to the network after a plain resize, and how far two such looks differ."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Camera
from fiery_ros.geometry import wrapped
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.training_rig import Band, TrainingRig
from fiery_ros.preprocess.placement import Placement

_SAME_HEADING_RAD, _SAME_PLACE_M = math.radians(30), 0.5
_USUAL_SHARE = 0.95  # Of the training cameras. Rarer ones teach the network too little.


class Look(NamedTuple):
    intrinsics: NDArray[np.float64]
    position_m: NDArray[np.float64]
    heading_rad: float
    horizon_px: float
    roll_rad: float

    @classmethod
    def of(cls, camera: Camera, config: ModelConfig) -> "Look":
        intrinsics = Placement.of(camera.calibration, config).intrinsics(camera.calibration)
        horizon_px = intrinsics[1, 2] - intrinsics[1, 1] * math.tan(camera.pitch_rad)
        position_m = camera.base_from_camera[:3, 3]
        return cls(intrinsics, position_m, camera.heading_rad, horizon_px, camera.roll_rad)

    def difference(self, other: "Look") -> Band:
        return Band(
            pitch_deg=math.degrees(abs(self.horizon_px - other.horizon_px) / self.intrinsics[1, 1]),
            roll_deg=math.degrees(abs(wrapped(self.roll_rad - other.roll_rad))),
            focal_share=abs(self.intrinsics.diagonal() / other.intrinsics.diagonal() - 1).max(),
            height_m=abs(self.position_m[2] - other.position_m[2]),
        )

    def has_place_of(self, other: "Look") -> bool:
        is_near = math.dist(self.position_m, other.position_m) < _SAME_PLACE_M
        turn_rad = float(wrapped(self.heading_rad - other.heading_rad))
        return is_near and abs(turn_rad) < _SAME_HEADING_RAD


def rig_of(scenes: Iterable[Sequence[Camera]], config: ModelConfig) -> TrainingRig:
    """The first scene's cameras, with the band in which those of the other scenes lie."""
    first, *others = scenes
    looks = [Look.of(camera, config) for camera in first]
    differences = [Band()]
    for look in (Look.of(camera, config) for cameras in others for camera in cameras):
        # In units of the narrowest band, so that the four kinds compare.
        differences.append(
            min(map(look.difference, looks), key=lambda d: np.divide(d, Band()).max())
        )
    usual = np.quantile(differences, _USUAL_SHARE, axis=0, method="higher")
    return TrainingRig(tuple(first), Band(*np.maximum(usual, Band()).tolist()))
