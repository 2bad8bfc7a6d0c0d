"""Simulated drives as labelled scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch

from fiery_ros.camera import Calibration, Camera, Frame
from fiery_ros.datasets.labels import Ids, rasterise
from fiery_ros.datasets.scene import Depths
from fiery_ros.geometry import NS_PER_S
from fiery_ros.model.config import FEATURE_STRIDE, ModelConfig
from fiery_ros.preprocess.fitting import Fitted
from fiery_ros.preprocess.placement import Placement
from fiery_ros.preprocess.prepare import Views
from fiery_ros.sim.drive import START_NS, Drive
from fiery_ros.sim.rig import MOST_CAMERAS, Rig

DRIVE_S = 20.0
# No seed that a user can give leads to a drive of this stream.
TRAINING_STREAM = 1


class SimulatedScene:
    def __init__(self, drive: Drive, config: ModelConfig) -> None:
        self._drive, self._config = drive, config
        self._step_ns = round(config.step_s * NS_PER_S)
        self.keyframes = int(drive.duration_s * NS_PER_S / self._step_ns)
        self._boxes, self._visible_ids = cache(drive.boxes), cache(drive.visible_ids)

    def frame(self, index: int) -> Frame:
        return self._drive.frame(self._stamp_ns(index))

    def views(self, index: int) -> tuple[Views, Depths]:
        """Paints just the network's crop, at its size, which is a tenth of the work."""
        frame, config = self.frame(index), self._config
        lattice = [torch.linspace(0, n - 1, n // FEATURE_STRIDE).round() for n in config.image_hw]
        rows, columns = torch.meshgrid(*(pixels.long() for pixels in lattice), indexing="ij")
        fitted, depths = [], []
        for exposure in frame.exposures:
            calibration = exposure.camera.calibration
            shot = self._drive.shoot(_cropped(exposure.camera, config), exposure.stamp_ns)
            intrinsics = Placement.of(calibration, config).intrinsics(calibration)
            fitted.append([Fitted(shot.rgb, intrinsics)])
            depths.append(shot.depth(rows, columns))
        return Views.of(frame, fitted), Depths(*map(torch.stack, zip(*depths, strict=True)))

    def instances(self, present: int) -> Ids:
        """A vehicle that shows in any of the network's frames is labelled at every step."""
        config, now_ns = self._config, self._stamp_ns(present)
        past_ns = [now_ns - age * self._step_ns for age in range(config.frames)]
        seen = np.concatenate([*map(self._visible_ids, past_ns)])
        steps = (self._boxes(now_ns + i * self._step_ns) for i in range(1 + config.future_steps))
        ego = self._drive.odom_from_base(now_ns)
        return np.stack([rasterise(b.pick(np.isin(b.ids, seen)), ego, config.grid) for b in steps])

    def _stamp_ns(self, index: int) -> int:
        return START_NS + index * self._step_ns


@dataclass(frozen=True)
class SimulatedScenes(Sequence[SimulatedScene]):
    """Each is driven when it is asked for."""

    seeds: range
    rig: Rig
    config: ModelConfig
    stream: int = 0

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, index: Any) -> Any:
        drive = Drive(self.seeds[index], DRIVE_S, self.rig, stream=self.stream)
        return SimulatedScene(drive, self.config)


@lru_cache(MOST_CAMERAS)
def _cropped(camera: Camera, config: ModelConfig) -> Camera:
    """The camera whose picture is what `fit` makes of `camera`'s."""
    calibration, (rows, columns) = camera.calibration, config.image_hw
    placement = Placement.of(calibration, config)
    (fx, _, cx), (_, fy, cy), _ = placement.intrinsics(calibration)
    cx, cy = placement.centre_shift_px(calibration) + np.array([cx, cy])
    return Camera(camera.name, Calibration(columns, rows, fx, fy, cx, cy), camera.base_from_camera)
