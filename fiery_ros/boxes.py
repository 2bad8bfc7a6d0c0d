"""Ground truth: where the vehicles are at one moment."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_CORNERS = np.array([[1, -1, -1], [1, 1, -1], [-1, 1, -1], [-1, -1, -1]]) / 2


class Boxes(NamedTuple):
    ids: NDArray[np.int64]  # [n]: a vehicle keeps its own through a scene
    odom_from_box: NDArray[np.float64]  # [n, 4, 4]: the centre, with x along the length
    sizes_m: NDArray[np.float64]  # [n, 3]: length, width, height

    def pick(self, index: NDArray[np.bool_]) -> "Boxes":
        return Boxes(self.ids[index], self.odom_from_box[index], self.sizes_m[index])

    def footprints_m(self) -> NDArray[np.float64]:
        """The bottom corners `[n, 4, 3]`, in order around each box."""
        turned = _CORNERS * self.sizes_m[:, None] @ self.odom_from_box[:, :3, :3].swapaxes(1, 2)
        return np.asarray(turned + self.odom_from_box[:, None, :3, 3])
