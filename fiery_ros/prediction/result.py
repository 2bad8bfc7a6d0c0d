"""What comes out of the predictor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import Grid, Pose

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Vehicle:
    """A vehicle that is there now, in the odometry frame, at the height of the ego's base."""

    id: int  # As in `Prediction.instance_ids`. It holds within one prediction only.
    path_m: NDArray[np.float64]  # [steps, 3]: its centre now, then for as long as it is followed
    yaw_rad: float
    length_m: float
    width_m: float
    velocity_mps: NDArray[np.float64]  # [3]; NaN from a checkpoint without flow

    @property
    def position_m(self) -> NDArray[np.float64]:
        return np.asarray(self.path_m[0])


@dataclass(frozen=True, eq=False)
class Prediction:
    """Step 0 is now, and step i is `i * step_s` later. Maps lie in the present ego frame."""

    stamp_ns: int
    odom_frame: str
    odom_from_ego: Pose  # Without roll and pitch
    grid: Grid
    step_s: float
    probability: NDArray[np.float32]  # [S, X, Y]: of a vehicle, 0 to 1, or UNKNOWN
    instance_ids: NDArray[np.uint16]  # [S, X, Y]: 0 for none
    flow_mps: NDArray[np.float32]  # [S - 1, 2, X, Y], or no steps: ego x and y; 0 off vehicles
    vehicles: tuple[Vehicle, ...]
    compute_s: float

    @property
    def odom_from_corner(self) -> Pose:
        """The pose of the outer corner of cell `[0, 0]`."""
        return self.odom_from_ego @ self.grid.ego_from_corner

    @cached_property
    def percent(self) -> NDArray[np.int8]:
        """`probability` as 0 to 100, or UNKNOWN."""
        return np.rint(np.maximum(100 * self.probability, UNKNOWN)).astype(np.int8)
