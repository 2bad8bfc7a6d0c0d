"""Where vehicles are and will be, in the form that Nav2's static layer needs.

A cell is lethal or unknown. Cameras that see no vehicle have not seen free space, and Nav2 turns
unknown into the value that its cells start with, so the layer adds vehicles and changes no more.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.geometry import UNKNOWN, Pose, invert, planar_pose
from fiery_ros.model.config import VEHICLE_ABOVE
from fiery_ros.prediction.result import Prediction

LETHAL = 100
# Nav2 logs a line whenever the origin moves, so it moves in long strides.
STRIDE_M = 50
_SUBCELL_BITS = 4


class Costmap(NamedTuple):
    odom_from_corner: Pose
    cells: NDArray[np.int8]  # [x, y]


def costmap_of(prediction: Prediction) -> Costmap:
    """Along the odometry frame's axes, since Nav2 ignores a grid's orientation.

    Its size never changes and its cells lie on one lattice, so that nothing in it shivers.
    """
    grid, cell_m = prediction.grid, prediction.grid.resolution_m
    stride = round(STRIDE_M / cell_m)
    side = math.ceil(math.hypot(*grid.shape)) + stride + 2
    middle_m = prediction.odom_from_corner @ [*np.multiply(grid.shape, cell_m / 2), 0, 1]
    x_m, y_m = (np.rint(middle_m[:2] / cell_m / stride) * stride - side // 2) * cell_m
    odom_from_corner = planar_pose(x_m, y_m, z_m=middle_m[2])

    swept = np.where(prediction.probability.max(0) > VEHICLE_ABOVE, LETHAL, UNKNOWN).astype(np.int8)
    # In cells, from centre to centre. OpenCV's points are the column and then the row.
    half = planar_pose(cell_m / 2, cell_m / 2)
    grid_from_map = invert(prediction.odom_from_corner @ half) @ odom_from_corner @ half
    affine = grid_from_map[np.ix_([1, 0], [1, 0, 3])] / (1, 1, cell_m)
    flags, outside = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, [UNKNOWN % 256]
    cells = cv2.warpAffine(
        swept.view(np.uint8), affine, (side, side), flags=flags, borderValue=outside
    )
    # A fast vehicle leaves gaps between its steps, and futures that differ leave no likely cell.
    for vehicle in prediction.vehicles:
        width = int(vehicle.width_m / cell_m) - 1  # OpenCV draws a line a cell wider.
        for _, points_m in vehicle.paths:
            places = (points_m[:, 1::-1] - (y_m, x_m)) / cell_m - 0.5
            line = np.rint(places * 2**_SUBCELL_BITS).astype(np.int32)
            cv2.polylines(cells, [line], False, [LETHAL], max(width, 1), shift=_SUBCELL_BITS)
    return Costmap(odom_from_corner, cells.view(np.int8))
