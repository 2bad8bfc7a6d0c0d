"""What comes out of the predictor."""

from colorsys import hsv_to_rgb
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import Grid, Pose

UNKNOWN = -1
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


@dataclass(frozen=True, eq=False)
class Prediction:
    """Step 0 is now, and step i is `i * step_s` later. Maps lie in the present ego frame.

    Of several futures, the maps are those of their mean.
    """

    stamp_ns: int
    odom_frame: str
    odom_from_ego: Pose  # Without roll and pitch
    grid: Grid
    step_s: float
    probability: NDArray[np.float32]  # [S, X, Y]: of a vehicle, 0 to 1, or UNKNOWN
    instance_ids: NDArray[np.uint16]  # [S, X, Y]: 0 for none
    sampled_ids: NDArray[np.uint16]  # [samples, S, X, Y]: the same in each future
    flow_mps: NDArray[np.float32]  # [S - 1, 2, X, Y], or no steps: ego x and y; 0 off vehicles
    vehicles: tuple[Vehicle, ...]
    compute_s: float

    @property
    def odom_from_corner(self) -> Pose:
        """The pose of the outer corner of cell `[0, 0]`."""
        return self.odom_from_ego @ self.grid.ego_from_corner

    def in_odom(self, cells: NDArray[np.floating]) -> NDArray[np.float64]:
        """Whole or fractional cell indices, `[..., 2]`, to positions `[..., 3]`."""
        return self.grid.centres_m(cells) @ self.odom_from_ego[:3, :2].T + self.odom_from_ego[:3, 3]

    @cached_property
    def percent(self) -> NDArray[np.int8]:
        """`probability` as 0 to 100, or UNKNOWN."""
        return np.rint(np.maximum(100 * self.probability, UNKNOWN)).astype(np.int8)
