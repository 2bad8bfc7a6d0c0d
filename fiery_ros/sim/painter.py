"""Colours a camera's picture, from its columns, the ground and the light."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.sim.columns import TOP_BANDS, VIEW_M, WALL_BANDS, Columns
from fiery_ros.sim.lens import Lens


@dataclass(frozen=True)
class Light:
    sun_rad: float
    sunshine: float  # The share of the light that comes from the sun
    tint: Tensor
    haze: Tensor
    zenith: Tensor

    @classmethod
    def draw(cls, rng: Generator, device: torch.device) -> "Light":
        clearness, warmth = rng.uniform(0, 1), rng.normal(0.02, 0.06)
        tint = 255 * rng.uniform(0.65, 1.15) * np.array([1 + warmth, 1, 1 - warmth])
        haze = rng.uniform(0.72, 0.9) * np.array([0.94, 0.98, 1.04])
        zenith = haze + clearness * (np.array([0.25, 0.48, 0.9]) - haze)
        colours = torch.tensor(np.array([tint, haze, zenith]), dtype=torch.float32, device=device)
        return cls(rng.uniform(0, 2 * np.pi), 0.2 + 0.3 * clearness, *colours)

    def hazed(self, colours: Tensor, distance_m: Tensor) -> Tensor:
        """`[3, ...]`. All is haze at the end of the view."""
        clear = (1 - (distance_m / VIEW_M).square()).clamp(min=0)
        return torch.lerp(self.haze.view(3, *[1] * (colours.dim() - 1)), colours, clear)


@dataclass(frozen=True)
class Ground:
    tile: Tensor  # [3, x, y]
    tile_m: tuple[float, float]


def paint(
    lens: Lens,
    columns: Columns,
    palettes: Tensor,
    viewer: tuple[float, float, float],
    ground: Ground,
    light: Light,
) -> Tensor:
    """uint8 `[3, height, width]`. `viewer` is the camera's x and y, and the base's yaw."""
    solids = _solids(lens, columns, palettes, light)
    picture = torch.addcmul(solids[:3], 1 - solids[3], _backdrop(lens, viewer, ground, light))
    seen = F.grid_sample(picture[None], lens.grid[None], align_corners=True)[0]
    return seen.mul_(light.tint[:, None, None]).add_(0.5).clamp_(0, 255).byte()


def _solids(lens: Lens, columns: Columns, palettes: Tensor, light: Light) -> Tensor:
    """`[4, rows, bearings]`: the solids' colours times their cover, and that cover."""
    sunlit = 1 - light.sunshine * (1 - (columns.normal_rad - light.sun_rad).cos()) / 2
    shade = F.pad(0.92 * sunlit[..., None].expand(-1, -1, WALL_BANDS), (0, TOP_BANDS), value=1.05)
    swatch = columns.solid[..., None] * palettes.shape[1] + columns.material
    colours = palettes.flatten(0, 1).T.index_select(1, swatch.flatten()).view(3, *swatch.shape)
    colours = light.hazed(colours * shade, columns.distance_m[..., None])
    # With cover, and with nothing in the stretch before each solid and after the last.
    stretches = F.pad(F.pad(colours, (0, 0, 0, 0, 0, 0, 0, 1), value=1.0), (1, 0)).flatten(2)
    changes = F.pad(stretches, (0, 1)).diff(dim=2).transpose(1, 2)

    # Each change of colour is shared between two rows, so that the sum up a column is antialiased.
    rows = len(lens.slopes)
    at = ((columns.seen_ends().T - lens.slopes[0]) / lens.slope_per_row + 0.5).clamp(0, rows)
    row, late = at.long().expand(4, -1, -1), changes * at.frac()
    steps = colours.new_zeros(4, rows + 2, len(lens.bearings_rad))
    steps.scatter_add_(1, row, changes - late)
    steps[:, 1:].scatter_add_(1, row, late)
    return steps[:, :rows].cumsum(1)


def _backdrop(
    lens: Lens, viewer: tuple[float, float, float], ground: Ground, light: Light
) -> Tensor:
    *position_m, yaw_rad = viewer
    down, up = lens.slopes[: lens.ground_rows, None], lens.slopes[lens.ground_rows :, None]
    distance_m = (-float(lens.position_m[2]) / down).clamp(max=VIEW_M)
    rays = (lens.bearings_rad + yaw_rad).cos(), (lens.bearings_rad + yaw_rad).sin()
    x, y = (
        (distance_m * (ray / tile_m) + (from_m / tile_m % 1 + 2)).frac_().mul_(2).sub_(1)
        for from_m, ray, tile_m in zip(position_m, rays, ground.tile_m, strict=True)
    )
    grid = torch.stack([y, x], -1)[None]
    below = F.grid_sample(ground.tile[None], grid, padding_mode="border", align_corners=False)[0]
    sky = torch.lerp(light.haze[:, None, None], light.zenith[:, None, None], (3.5 * up).tanh())
    return torch.cat([light.hazed(below, distance_m), sky.expand(-1, -1, below.shape[2])], 1)
