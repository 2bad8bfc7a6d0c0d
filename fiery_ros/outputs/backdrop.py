"""What RViz shows under the vehicles: the ego, range rings, and the probabilities in grey."""

import numpy as np

from fiery_ros.geometry import UNKNOWN
from fiery_ros.message_fields import Factory, Message, header, point, vector
from fiery_ros.outputs.grids import map_info, row_major
from fiery_ros.outputs.markers import Shape, colour, replacing
from fiery_ros.prediction.result import Prediction

RING_M = 10
# A car with its base frame on the rear axle, and a pointed nose. It is not the ego's true size.
EGO_OUTLINE_M = np.array([[-1, -0.9], [-1, 0.9], [2.8, 0.9], [3.7, 0], [2.8, -0.9]])
GREY_UNKNOWN, GREY_EMPTY, GREY_CERTAIN = 0, 28, 100

_LINE_STRIP, _TRIANGLE_LIST = 4, 11
_FAN = [0, 1, 2, 0, 2, 3, 0, 3, 4]
_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 49))


def ego(new: Factory, prediction: Prediction) -> Message:
    """Locked to the base frame, which the view follows between two predictions."""
    corners = [point(new, (x_m, y_m, 1)) for x_m, y_m in EGO_OUTLINE_M[_FAN]]
    white = colour(new, (0.9, 0.92, 0.95), 1)
    shapes: list[Shape] = [
        {
            "type": _TRIANGLE_LIST,
            "points": corners,
            "scale": vector(new, (1, 1, 1)),
            "color": white,
            "colors": [white] * len(corners),  # With these, RViz does not shade it.
        }
    ]
    reach_m = max(prediction.grid.x.upper_m, prediction.grid.y.upper_m)
    shapes += [
        {
            "type": _LINE_STRIP,
            "points": [point(new, (z.real, z.imag, 0)) for z in radius_m * _CIRCLE],
            "scale": vector(new, (reach_m / 400, 0, 0)),
            "color": colour(new, (0.5, 0.56, 0.68), 0.5),
        }
        for radius_m in range(RING_M, int(reach_m) + 1, RING_M)
    ]
    locked = ({"id": i, "frame_locked": True} | shape for i, shape in enumerate(shapes))
    return replacing(new, header(new, prediction.stamp_ns, prediction.base_frame), "ego", locked)


def shading(new: Factory, prediction: Prediction) -> Message:
    """The swept probability as grey levels. RViz's own palettes make 1% or unknown glare."""
    swept = prediction.probability.max(0)
    grey = np.where(
        swept == UNKNOWN, GREY_UNKNOWN, GREY_EMPTY + swept * (GREY_CERTAIN - GREY_EMPTY)
    )
    return new(
        "nav_msgs/OccupancyGrid",
        header=header(new, prediction.stamp_ns, prediction.odom_frame),
        info=map_info(new, prediction, swept.shape),
        data=row_major(np.rint(grey).astype(np.int8)),
    )
