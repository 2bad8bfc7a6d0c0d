"""What the labelled vehicles of one window do: stand, move or turn. Labels are `[S, X, Y]`."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.datasets.labels import centroids

TURN_RAD = math.radians(20)
_STANDING_CELLS = 1.5  # Rounding and warping move a parked car's label by up to this.
_WHOLE_SHARE = 0.75  # A label that the grid's edge cuts further has no heading to speak of.


def standing_ids(instances: NDArray[np.integer]) -> list[int]:
    """The vehicles that are labelled in one place at every step."""
    now, *later = map(centroids, instances)
    return [
        vehicle
        for vehicle, place in now.items()
        if all(np.linalg.norm(at.get(vehicle, np.inf) - place) <= _STANDING_CELLS for at in later)
    ]


def turning_ids(instances: NDArray[np.integer]) -> list[int]:
    """The vehicles whose long axis turns by `TURN_RAD`."""
    turning = []
    for vehicle in np.unique(instances[0])[1:].tolist():
        masks = instances == vehicle
        now, last = (cv2.moments(masks[step].T.astype(np.uint8)) for step in (0, -1))
        doubled = [complex(m["mu20"] - m["mu02"], 2 * m["mu11"]) for m in (now, last)]
        turn_rad = np.angle(doubled[1] * doubled[0].conjugate()) / 2
        is_whole = min(now["m00"], last["m00"]) >= _WHOLE_SHARE * masks.sum((1, 2)).max()
        if is_whole and abs(turn_rad) > TURN_RAD:
            turning.append(vehicle)
    return turning
