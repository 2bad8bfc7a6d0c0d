"""Made-up turns, in the labels alone. True ones are too rare to teach a latent how to steer."""

from typing import cast

import cv2
import numpy as np
import torch

from fiery_ros.datasets.labels import Ids, centroids
from fiery_ros.datasets.manoeuvres import standing_ids, turning_ids
from fiery_ros.model.rollout import GruBlock, Rollout

_RADIUS_M, _MOST_TURN_RAD = 10.0, 1.1
_STRAIGHT_WITHIN, _FULL_LOCK_FROM = 0.4, 1.0


def steered(instances: Ids, steer: float, cell_m: float) -> Ids:
    """`[S, X, Y]`, in which all that drove straight on turn: left if `steer` is 1, right if -1."""
    lock = np.interp(abs(steer), (_STRAIGHT_WITHIN, _FULL_LOCK_FROM), (0, 1))
    if not lock:
        return instances
    result, steps = instances.copy(), [*map(centroids, instances)]
    for vehicle in sorted({*steps[0]} - {*standing_ids(instances), *turning_ids(instances)}):
        places = np.array([complex(*step.get(vehicle, steps[0][vehicle])) for step in steps])
        arcs = abs(places - places[0])
        ahead = np.exp(1j * np.angle(places[arcs.argmax()] - places[0]))
        radius = np.sign(steer) * max(_RADIUS_M / cell_m, arcs.max() / _MOST_TURN_RAD) / lock
        turns = np.exp(1j * arcs / radius)
        moved = places + ahead * (1j * radius * (1 - turns) - arcs)
        for ids, turn, shift in zip(result, turns, moved - turns * places, strict=True):
            mask = ids == vehicle
            ids[mask] = 0
            # OpenCV's points are the column and then the row, which is y and then x.
            affine = [[turn.real, turn.imag, shift.imag], [-turn.imag, turn.real, shift.real]]
            mask = cv2.warpAffine(mask.view(np.uint8), np.array(affine), ids.shape[::-1]) > 0
            ids[mask & (ids == 0)] = vehicle
    return result


@torch.no_grad()
def renew_first_gru(rollout: Rollout, state_channels: int) -> None:
    """Trained gates are saturated and deaf to the latent. These hear its first axis loudly."""
    first = cast(GruBlock, rollout.blocks[0])
    first.proposal.norm.reset_parameters()
    for layer in first.convolutions:
        layer.reset_parameters()
        strengths = layer.weight[:, -state_channels:].flatten(1).norm(dim=1)
        layer.weight[:, 0] = 0
        layer.weight[:, 0, 1, 1] = strengths * torch.randn_like(strengths)
