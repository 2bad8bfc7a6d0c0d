"""Several futures: the noise that draws them, and each vehicle's distinct paths among them."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fiery_ros.postprocess.vehicle import Path

# Two paths that are never further apart than this are one.
SAME_PATH_M = 1.0
_SEED = 0


def standard_noise(count: int, channels: int) -> NDArray[np.float64]:
    """A Latin hypercube, which spreads few draws evenly. Every frame gets the same.

    So paths do not flicker, and a result does not depend on which frames were skipped.
    """
    ranks = np.random.default_rng(_SEED).random((count, channels)).argsort(0)
    return np.asarray(ndtri((ranks + 0.5) / count))


def distinct_paths(points_m: NDArray[np.float64]) -> list[tuple[Path, ...]]:
    """`[vehicles, futures, steps, 3]`, NaN once a path has ended, to each one's likeliest first.

    A path stands for all that stay close to it, and end with it or a step before.
    """
    vehicles, futures = points_m.shape[:2]
    lengths = np.isfinite(points_m[..., 0]).sum(-1)
    if futures == 1:
        return [(Path(1.0, one[0, :n]),) for one, (n,) in zip(points_m, lengths, strict=True)]

    apart_m = np.nan_to_num(np.linalg.norm(points_m[:, :, None] - points_m[:, None], axis=-1))
    apart_m = apart_m.max(-1)
    is_close = (apart_m <= SAME_PATH_M) & (lengths[..., None] - lengths[:, None] <= 1)
    is_left = np.ones((vehicles, futures), bool)
    paths: list[list[Path]] = [[] for _ in range(vehicles)]
    while is_left.any():
        members = is_close & is_left[:, None]
        # The longest; of those, the one that stands for the most; of those, the most central.
        support = (members * (1 - apart_m / (SAME_PATH_M * 2 * futures))).sum(-1)
        leaders = ((lengths * futures + support) * is_left).argmax(1)
        for vehicle in np.flatnonzero(is_left.any(1)):
            leader = leaders[vehicle]
            taken, path_m = members[vehicle, leader], points_m[vehicle, leader]
            paths[vehicle].append(Path(float(taken.mean()), path_m[: lengths[vehicle, leader]]))
            is_left[vehicle] &= ~taken
    return [tuple(sorted(found, key=lambda path: -path.share)) for found in paths]
