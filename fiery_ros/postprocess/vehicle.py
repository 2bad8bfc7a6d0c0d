"""One predicted vehicle, and its paths."""

from colorsys import hsv_to_rgb
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Higher ids are of vehicles that first appear in a future step, and hold within one prediction.
LAST_TRACK_ID = 60_000
_GOLDEN_RATIO = 0.618034


class Path(NamedTuple):
    share: float  # Of the futures
    points_m: NDArray[np.float64]  # [steps, 3]: its centre now, then for as long as it is followed


@dataclass(frozen=True, eq=False)
class Vehicle:
    """A vehicle that is there now, in the odometry frame, at the height of the ego's base."""

    id: int  # As in `Prediction.instance_ids`. It holds from one prediction to the next.
    paths: tuple[Path, ...]  # The likeliest first
    yaw_rad: float
    length_m: float
    width_m: float
    velocity_mps: NDArray[np.float64]  # [3]; without flow, NaN while its track is new

    @property
    def path_m(self) -> NDArray[np.float64]:
        return self.paths[0].points_m

    @property
    def position_m(self) -> NDArray[np.float64]:
        return np.asarray(self.path_m[0])

    @property
    def colour(self) -> tuple[float, float, float]:
        """RGB from 0 to 1. Neighbouring ids get hues far apart."""
        return hsv_to_rgb(self.id * _GOLDEN_RATIO % 1, 0.75, 1.0)
