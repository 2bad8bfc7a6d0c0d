"""The cameras that a checkpoint was trained on, and how far its training strayed from them."""

import math
from typing import NamedTuple

from fiery_ros.camera import Calibration, Camera
from fiery_ros.geometry import BODY_FROM_OPTICAL, planar_pose


class Band(NamedTuple):
    """How far a camera may differ from a training camera. The defaults allow for rounding alone."""

    pitch_deg: float = 0.05
    roll_deg: float = 0.1
    focal_share: float = 0.005
    height_m: float = 0.01


class TrainingRig(NamedTuple):
    cameras: tuple[Camera, ...] = ()  # None if they are not known. Heights are above the ground.
    band: Band = Band()


def _level(heading_deg: float, calibration: Calibration, height_m: float) -> Camera:
    """Over the rear axle, as nuScenes' rear camera is: only its place matters."""
    mount = planar_pose(0, 0, math.radians(heading_deg), height_m) @ BODY_FROM_OPTICAL
    return Camera(f"at {heading_deg} degrees", calibration, mount)


# The official files do not describe their cameras. These are the means of nuScenes' two cars, made
# level. Their cameras lie within 0.85 and 0.91 degrees, 1.1% and 0.05 m of them in two scenes.
NUSCENES_RIG = TrainingRig(
    (
        *(
            _level(h, Calibration(1600, 900, 1259, 1259, 800, 478), 1.54)
            for h in (-110, -55, 0, 55, 110)
        ),
        _level(180, Calibration(1600, 900, 803, 803, 800, 489), 1.54),
    ),
    Band(pitch_deg=1.2, roll_deg=1.2, focal_share=0.02, height_m=0.1),
)
# One of Lyft's cars has 1224x1024 images, with a focal length of 883 px and the horizon in row 519.
# The authors' loader squeezes each image into the shape of 1920x1080, and so does this lens.
LYFT_RIG = TrainingRig(
    tuple(_level(h, Calibration(1920, 1080, 1385, 931, 960, 547), 1.53) for h in range(0, 360, 60))
)
