"""The ego's footprint as a row of discs, and the worst cell that each disc touches."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.planning.moments import UNKNOWN_CELL

# A disc's place is rounded to this, and never so that it misses a cell.
PRECISION_M = 0.25


class Discs(NamedTuple):
    centres_m: NDArray[np.complex128]  # x + iy in the base frame
    radius_m: float

    @classmethod
    def covering(cls, corners_m: NDArray[np.float64]) -> "Discs":
        """The corners' bounding box."""
        sides_m, middle_m = np.ptp(corners_m, axis=0), (corners_m.min(0) + corners_m.max(0)) / 2
        length_m, width_m = sides_m.max(), sides_m.min()
        count = max(math.ceil(length_m / max(width_m / 2, PRECISION_M)), 1)
        along_m = np.linspace(-length_m / 2, length_m / 2, 2 * count + 1)[1::2]
        centres_m = complex(*middle_m) + along_m * (1, 1j)[sides_m.argmax()]
        return cls(centres_m, math.hypot(width_m, length_m / count) / 2)


def worst_cells(
    maps: NDArray[np.uint16], centres_m: NDArray[np.complex128], radius_m: float, cell_m: float
) -> NDArray[np.uint16]:
    """`maps` is `[M, X, Y]`. Discs `[M, discs, N]`, from the maps' corner, give `[M, N]`."""
    parts = math.ceil(cell_m / PRECISION_M)
    reach = math.ceil(radius_m / cell_m * parts)
    gaps = (np.abs(np.arange(-reach, reach + 1)) - 1).clip(0) * cell_m / parts
    kernel = (np.hypot(gaps[:, None], gaps) < radius_m).astype(np.uint8)
    margin = math.ceil(reach / parts) + 1  # Further out, all is as unknown as there.

    worst = np.empty((len(maps), centres_m.shape[-1]), np.uint16)
    padded = np.full(np.add(maps.shape[1:], 2 * margin), UNKNOWN_CELL, np.uint16)
    for index, (cells, centres) in enumerate(zip(maps, centres_m, strict=True)):
        padded[margin:-margin, margin:-margin] = cells
        x, y = (
            ((along_m / cell_m + margin).clip(0, size - 1) * parts).astype(np.int32)
            for along_m, size in zip((centres.real, centres.imag), padded.shape, strict=True)
        )
        # Paths fan out over a small part of the grid.
        rows, columns = (
            slice(max(fine.min() // parts - margin, 0), fine.max() // parts + margin + 1)
            for fine in (x, y)
        )
        near = cv2.resize(padded[rows, columns], None, None, parts, parts, cv2.INTER_NEAREST)
        flat = (x - rows.start * parts) * near.shape[1] + (y - columns.start * parts)
        worst[index] = cv2.dilate(near, kernel).take(flat).max(0)
    return worst
