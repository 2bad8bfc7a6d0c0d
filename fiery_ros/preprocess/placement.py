"""Where the network's crop lies in a camera's image, as its training resized and cut it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Calibration
from fiery_ros.model.config import ModelConfig


class Placement(NamedTuple):
    """The size that an image is resized to, and the corner of the network's crop in that."""

    height: int
    width: int
    top: int
    left: int

    @classmethod
    def of(cls, calibration: Calibration, config: ModelConfig) -> "Placement":
        """As in training. Other shapes keep their centre where training had it."""
        rows, columns = config.image_hw
        trained_rows, trained_columns = config.resized_hw
        scale = max(max(trained_columns, columns) / calibration.width, rows / calibration.height)
        height, width = round(calibration.height * scale), round(calibration.width * scale)
        top = min(max(config.top_crop_px + (height - trained_rows) // 2, 0), height - rows)
        return cls(height, width, top, (width - columns) // 2)

    def intrinsics(self, calibration: Calibration) -> NDArray[np.float64]:
        across, down = self.width / calibration.width, self.height / calibration.height
        fitted_from_source = np.array([[across, 0, -self.left], [0, down, -self.top], [0, 0, 1]])
        return np.asarray(fitted_from_source @ calibration.matrix)

    def centre_shift_px(self, calibration: Calibration) -> NDArray[np.float64]:
        """How far the resized image's true principal point lies from that of `intrinsics`.

        A resize keeps the pixels' edges, where training's matrix keeps the first pixel's centre.
        """
        scales = np.array([self.width / calibration.width, self.height / calibration.height])
        return np.asarray((scales - 1) / 2)
