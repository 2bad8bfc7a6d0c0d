"""The one kind of thing that stands in a town: a box whose top may slope, with painted bands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

Colour = Sequence[float]  # RGB, 0 to 1

# A solid's palette.
BASE, PAINT, GLASS, FRONT_LAMP, REAR_LAMP = range(5)


class Shape(NamedTuple):
    """In metres, around the centre of the footprint, with x forward.

    The top is at `belt` at both ends, and rises to `roof` between the four `*_x`.
    """

    half_length: float
    half_width: float
    belt: float
    roof: float
    rear_foot_x: float = -99.0
    rear_top_x: float = -98.0
    front_top_x: float = 98.0
    front_foot_x: float = 99.0
    # The walls, from the ground up: base, paint, lamps, paint, glass, paint.
    base_top: float = 0.0
    lamp_bottom: float = 0.0
    lamp_top: float = 0.0
    glass_bottom: float = 0.0
    glass_top: float = 0.0
    glass_from_x: float = -99.0
    pane_width: float = 1.0
    # Only vehicles have wheels. What has none has windows in place of lamps.
    wheel_radius: float = 0.0
    axle_x: float = 0.0
    roundness: float = 0.0  # 1 for an outline that falls to the ground on either side


class Thing(NamedTuple):
    pose: Sequence[float]  # x_m, y_m, yaw_rad
    shape: Shape
    palette: Sequence[Colour]


class Solids(NamedTuple):
    poses: Tensor  # [M, 3]
    shapes: Tensor  # [M, fields of Shape]
    palettes: Tensor  # [M, 5, 3]

    @classmethod
    def of(cls, things: Sequence[Thing]) -> "Solids":
        columns = zip(*things, strict=True)
        return cls(*(torch.from_numpy(np.array(column, np.float32)) for column in columns))

    def pick(self, index: Tensor | slice) -> "Solids":
        return Solids(*(column[index] for column in self))

    def to(self, device: torch.device) -> "Solids":
        return Solids(*(column.to(device) for column in self))
