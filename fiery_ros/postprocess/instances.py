"""Carries the groups' ids from step to step."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fiery_ros.postprocess.grouping import COUNT, FLOW, POSITION
from fiery_ros.postprocess.vehicle import LAST_TRACK_ID

MATCH_RADIUS_CELLS = 3.0


class Instances(NamedTuple):
    """Ids start at 1, and those of step 0 have no gap. An id that has ended is not used again."""

    ids: NDArray[np.uint16]  # [S, groups]: 0 for a group without cells
    means: NDArray[np.float64]  # [S, groups, sums]: `Groups.sums` over the count

    def id_of_cell(
        self, group_of_cell: NDArray[np.uint8], track_ids: NDArray[np.uint16]
    ) -> NDArray[np.uint16]:
        """With `track_ids` for those of step 0, and ids past any track's for the others."""
        later = LAST_TRACK_ID + 1 + np.arange(self.ids.max() - len(track_ids))
        tables = np.zeros((len(self.ids), 256), np.uint16)
        tables[:, : self.ids.shape[1]] = np.concatenate([[0], track_ids, later])[self.ids]
        return np.asarray([*map(cv2.LUT, group_of_cell, tables)], np.uint16)


def follow(sums: NDArray[np.float64], cells_per_flow: float = 1.0) -> Instances:
    """Matches each step's centroids to where the flow moved those of the step before."""
    means = sums / np.maximum(sums[..., COUNT, None], 1)
    ids, next_id = np.zeros(sums.shape[:2], np.uint16), 1
    last_ids, expected = ids[0, :0], np.zeros((0, 2))
    for step, step_means in enumerate(means):
        groups = np.flatnonzero(step_means[:, COUNT])
        centroids = step_means[groups, POSITION]

        distances = cdist(expected, centroids)
        before, now = linear_sum_assignment(distances)
        close = distances[before, now] < MATCH_RADIUS_CELLS
        step_ids = np.zeros(len(groups), np.uint16)
        step_ids[now[close]] = last_ids[before[close]]
        new = np.flatnonzero(step_ids == 0)
        step_ids[new] = next_id + np.arange(len(new))
        next_id += len(new)

        ids[step, groups] = last_ids = step_ids
        expected = centroids + cells_per_flow * step_means[groups, FLOW]
    return Instances(ids, means)
