"""Groups vehicle cells into instances, and carries their ids from step to step."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import vq
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

CENTRE_THRESHOLD = 0.1
MAX_CENTRES = 100
MATCH_RADIUS_CELLS = 3.0

Maps = NDArray[np.float32]


def group(
    is_vehicle: NDArray[np.bool_], centreness: Maps, offset: Maps, flow: Maps | None
) -> NDArray[np.uint16]:
    """Instance ids `[S, X, Y]`, from 1, with 0 for none. An id that has ended is not used again.

    `is_vehicle` and `centreness` are `[S, X, Y]`; `offset` and `flow` are `[S, 2, X, Y]`, in cells.
    """
    ids = np.zeros(is_vehicle.shape, np.uint16)
    next_id = 1
    last_ids, expected = np.zeros(0, int), np.zeros((0, 2))
    for step, mask in enumerate(is_vehicle):
        cells, centres = np.argwhere(mask), _centres(centreness[step])
        if not len(cells) or not len(centres):
            last_ids, expected = last_ids[:0], expected[:0]
            continue
        nearest, _ = vq(cells + offset[step][:, mask].T, centres, check_finite=False)
        has_cells = np.bincount(nearest) > 0
        member = (np.cumsum(has_cells) - 1)[nearest]
        centroids = mean_by(member, cells)

        distances = cdist(expected, centroids)
        before, now = linear_sum_assignment(distances)
        close = distances[before, now] < MATCH_RADIUS_CELLS
        step_ids = np.zeros(len(centroids), int)
        step_ids[now[close]] = last_ids[before[close]]
        new = np.flatnonzero(step_ids == 0)
        step_ids[new] = next_id + np.arange(len(new))
        next_id += len(new)

        ids[step][mask] = step_ids[member]
        last_ids = step_ids
        expected = centroids if flow is None else centroids + mean_by(member, flow[step][:, mask].T)
    return ids


def mean_by(member: NDArray[np.integer], values: NDArray[np.number]) -> NDArray[np.float64]:
    """The mean of the rows of `values` for each label up to the largest; NaN for one not used."""
    sums = np.stack([np.bincount(member, column) for column in values.T], 1)
    with np.errstate(invalid="ignore"):
        return np.asarray(sums / np.bincount(member)[:, None], np.float64)


def _centres(centreness: Maps) -> NDArray[np.float64]:
    """The strongest 3x3 maxima, in raster order."""
    padded = np.pad(centreness, 1)
    along_x = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    around = np.maximum(np.maximum(along_x[:, :-2], along_x[:, 2:]), along_x[:, 1:-1])
    is_peak = (centreness == around) & (centreness > CENTRE_THRESHOLD)
    strongest = np.argsort(-centreness[is_peak], kind="stable")[:MAX_CENTRES]
    return np.argwhere(is_peak)[np.sort(strongest)].astype(np.float64)
