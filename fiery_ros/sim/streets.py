"""A grid of two-way streets with right-hand traffic. It repeats, so a drive never leaves it."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

JUNCTIONS = 3  # Along each axis, before the town repeats
LANE_M, PARKING_M, PAVEMENT_M = 3.5, 2.5, 2.5
# A heading counts quarter turns from east. A road is one direction of a street, and is named by
# the junction that it leads to and its heading.
DIRECTIONS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
ROADS = list(product(range(JUNCTIONS), range(JUNCTIONS), range(4)))
_TEXELS = 512


@dataclass(frozen=True)
class Streets:
    spacing_m: tuple[float, float]
    lanes: int  # In each direction

    @classmethod
    def draw(cls, rng: Generator) -> "Streets":
        return cls((rng.uniform(60, 90), rng.uniform(60, 90)), 1 if rng.random() < 0.35 else 2)

    @property
    def kerb_m(self) -> float:
        """From a street's centre line."""
        return self.lanes * LANE_M + PARKING_M

    @property
    def stop_line_m(self) -> float:
        """From a junction's centre."""
        return self.kerb_m + 2

    def straight_m(self, heading: int) -> float:
        """A road's length between two junctions."""
        return self.spacing_m[heading % 2] - 2 * self.stop_line_m

    def pose(self, road: tuple[int, int, int], along_m: float, right_m: float) -> list[float]:
        """x, y and yaw of a place `along_m` from the road's start, right of the centre line."""
        *junction, heading = road
        (dx, dy), (x_m, y_m) = DIRECTIONS[heading], np.multiply(junction, self.spacing_m)
        ahead_m = along_m - self.straight_m(heading) - self.stop_line_m
        return [
            x_m + dx * ahead_m + dy * right_m,
            y_m + dy * ahead_m - dx * right_m,
            heading * np.pi / 2,
        ]

    def ground(self, rng: Generator) -> Tensor:
        """The colours `[3, x, y]` of one tile, from a junction's centre to the next one's."""
        share = (torch.arange(_TEXELS) + 0.5) / _TEXELS
        x_m, y_m = (torch.minimum(share, 1 - share) * spacing for spacing in self.spacing_m)
        across_m, along_m = x_m[:, None].minimum(y_m), x_m[:, None].maximum(y_m)

        is_street = along_m > self.stop_line_m
        from_line_m = (across_m - (across_m / LANE_M).round() * LANE_M).abs()
        is_solid = (across_m < 1) | (across_m > self.lanes * LANE_M - 1)
        lines = (from_line_m < 0.1) & (is_solid | (along_m % 6 < 3)) & is_street
        crossing = ~is_street & (along_m > self.kerb_m) & (across_m % 1 < 0.5)
        surface = (lines | crossing).long()
        for index, from_m in enumerate([0, 0.25, PAVEMENT_M], start=2):
            surface[across_m > self.kerb_m + from_m] = index

        asphalt, paving = rng.uniform(0.22, 0.42), rng.uniform(0.5, 0.68)
        greys = [asphalt, rng.uniform(0.7, 0.95), 0.75 * paving, paving]
        grass = rng.uniform((0.25, 0.38, 0.15), (0.45, 0.52, 0.28))
        colours = torch.tensor(np.array([*np.outer(greys, rng.normal(1, 0.02, 3)), grass])).float()
        patches = torch.from_numpy(rng.normal(1, 0.05, (1, 1, 48, 48))).float()
        stains = torch.nn.functional.interpolate(patches, _TEXELS, mode="bilinear")[0]
        return colours.T[:, surface] * stains
