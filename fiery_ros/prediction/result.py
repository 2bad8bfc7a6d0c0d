"""What comes out of the predictor."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import UNKNOWN, Grid, Pose
from fiery_ros.postprocess.vehicle import Vehicle
from fiery_ros.preprocess.views import Treatment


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
    base_frame: str = "base_link"
    treatments: dict[str, Treatment] = field(default_factory=dict)  # By camera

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
