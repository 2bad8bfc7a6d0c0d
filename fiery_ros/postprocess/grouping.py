"""Groups each step's vehicle cells around centres, on the device that holds the heads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.vq import vq
from torch import Tensor
from torch.nn import functional as F

CENTRE_THRESHOLD = 0.1
MAX_CENTRES = 250  # A group's number must fit a byte.
# A group's sums over its cells, with x and y as cell indices.
COUNT, POSITION, FLOW, PRODUCTS = 0, slice(1, 3), slice(3, 5), slice(5, 8)  # xx, xy, yy
# Partial sums for each group on a GPU, where additions to one address queue up.
_GPU_LANES = 64


class Groups(NamedTuple):
    """Each step numbers its groups from 1. Group 0 is no vehicle, and has no sums."""

    sums: Tensor  # float64 [S, 1 + MAX_CENTRES, sums]
    of_cell: Tensor  # uint8 [S, X, Y]


def group(is_vehicle: Tensor, centreness: Tensor, offset: Tensor, flow: Tensor) -> Groups:
    """Each vehicle cell joins the centre that is nearest to where its offset points.

    `is_vehicle` and `centreness` are `[S, X, Y]`. `offset` is `[S, 2, X, Y]`, in cells, and `flow`
    is the same for as many steps as have one.
    """
    # From the grid's middle, so that the squares of positions stay exact in float32.
    axes = (torch.arange(n, device=offset.device) - n // 2 for n in is_vehicle.shape[1:])
    positions = torch.stack(torch.meshgrid(*axes, indexing="ij")).flatten(1).float()
    peaks, is_peak = _strongest_peaks(centreness)
    joins = is_vehicle.flatten(1) & is_peak.any(1, keepdim=True)

    find = _nearest_on_host if offset.is_cpu else _nearest_on_gpu
    aimed_at, centres = positions + offset.flatten(2), positions[:, peaks].transpose(0, 1)
    nearest = torch.stack([*map(find, aimed_at, centres, is_peak, joins)]).byte()
    of_cell = ((nearest + 1) * joins).view_as(is_vehicle)
    return Groups(_sums(of_cell, flow), of_cell)


def _strongest_peaks(centreness: Tensor) -> tuple[Tensor, Tensor]:
    """Slots with the strongest 3x3 maxima's flat cells, in raster order; and which are filled."""
    padded = F.pad(centreness, (1, 1, 1, 1))
    along_y = padded[..., :-2].maximum(padded[..., 2:]).maximum(padded[..., 1:-1])
    earlier = along_y[:, :-2].maximum(padded[:, 1:-1, :-2])
    later = along_y[:, 2:].maximum(padded[:, 1:-1, 2:])
    # Of equal neighbours only the first: half precision makes them often, and they split a vehicle.
    strengths = centreness.where((centreness > earlier) & (centreness >= later), 0).flatten(1)
    cells = strengths.shape[1]
    strength, cell = strengths.topk(min(MAX_CENTRES, cells), sorted=False)
    peaks = cell.where(strength > CENTRE_THRESHOLD, cells).sort().values
    return peaks % cells, peaks < cells


def _nearest_on_host(points: Tensor, centres: Tensor, is_centre: Tensor, wanted: Tensor) -> Tensor:
    """For the wanted `points`, `[2, N]`, the slot of the nearest among `centres` that is one."""
    nearest = np.zeros(len(wanted), np.uint8)
    if len(cells := np.flatnonzero(wanted)):
        found, _ = vq(points.numpy().T[cells], centres.T[is_centre].numpy(), check_finite=False)
        nearest[cells] = found.clip(0, MAX_CENTRES - 1)  # For NaN, SciPy gives any number.
    return torch.from_numpy(nearest)


def _nearest_on_gpu(points: Tensor, centres: Tensor, is_centre: Tensor, wanted: Tensor) -> Tensor:
    """For all points: the host would have to wait to learn how many are wanted."""
    # A point p is nearest to the centre c with the least |c|^2 - 2 p.c.
    scores = centres.square().sum(0).where(is_centre, torch.inf)
    scores = scores.addcmul(points[0, :, None], centres[0], value=-2)
    return scores.addcmul_(points[1, :, None], centres[1], value=-2).argmin(1)


def _sums(of_cell: Tensor, flow: Tensor) -> Tensor:
    (steps, cells_x, cells_y), members = of_cell.shape, of_cell.flatten()
    if of_cell.is_cpu:
        cells, lanes = torch.from_numpy(np.flatnonzero(members.numpy() > 0)), 1
    else:
        cells, lanes = torch.arange(len(members), device=members.device), _GPU_LANES
    slots = (cells // (cells_x * cells_y) * (1 + MAX_CENTRES) + members[cells]) * lanes
    slots += cells % lanes

    def terms() -> Iterator[Tensor]:  # One at a time: with every cell a vehicle, each is megabytes.
        x, y = (cells // cells_y % cells_x).double(), (cells % cells_y).double()
        yield from (torch.ones_like(x), x, y)
        for moves in flow.unbind(1):
            yield F.pad(moves.flatten(), (0, len(members) - moves.numel()))[cells].double()
        yield from (a * b for a, b in [(x, x), (x, y), (y, y)])

    sums = flow.new_zeros(PRODUCTS.stop, steps, 1 + MAX_CENTRES, lanes, dtype=torch.float64)
    for total, term in zip(sums.flatten(1), terms(), strict=True):
        total.scatter_add_(0, slots, term)
    sums[:, :, 0].zero_()
    return sums.sum(-1).permute(1, 2, 0)
