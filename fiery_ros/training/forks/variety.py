"""Social GAN's variety loss, by vehicle: only the future that fits it best learns from it."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from fiery_ros.datasets.labels import Ids
from fiery_ros.datasets.manoeuvres import standing_ids
from fiery_ros.training.losses import cross_entropy


def territories(instances: Ids) -> NDArray[np.int64]:
    """For each cell of `[S, X, Y]`, a small number for the nearest moving vehicle."""
    moving = np.where(np.isin(instances, standing_ids(instances)), 0, instances)
    nearest = [
        ids[tuple(distance_transform_edt(ids == 0, return_distances=False, return_indices=True))]
        for ids in moving
    ]
    return np.searchsorted(np.unique(moving), nearest)


def best_futures(maps: Tensor, targets: Tensor, owners: Tensor, lot_share: float) -> Tensor:
    """Of K futures `[B, K, S, channels, X, Y]`, in each of the territories `owners` the best.

    `lot_share` of them are drawn instead, or a future that never fits would never be corrected.
    """
    batch, futures = maps.shape[:2]
    misfits = cross_entropy(maps.detach(), targets[:, None].expand(-1, futures, *[-1] * 4))
    flat = owners.flatten(1)
    totals = misfits.new_zeros(batch, futures, int(flat.max()) + 1)
    totals.scatter_add_(2, flat[:, None].expand(-1, futures, -1), misfits.flatten(2))
    best = totals.argmin(1)
    best = torch.randint_like(best, futures).where(torch.rand(best.shape) < lot_share, best)
    return maps.take_along_dim(best.gather(1, flat).view_as(owners)[:, None, :, None], 1)[:, 0]
