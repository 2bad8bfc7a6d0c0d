"""The splat of Lift-Splat-Shoot, as the one operator `torch.ops.fiery_ros.splat`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.model.config import FEATURE_STRIDE, ModelConfig

torch.library.define(
    "fiery_ros::splat",
    "(Tensor depth, Tensor context, Tensor intrinsics, Tensor ego_from_camera,"
    " float[] depth_start_step_m, float[] lower_m, float[] resolution_m, int[] cells) -> Tensor",
)


def splat(
    depth: Tensor, context: Tensor, intrinsics: Tensor, ego_from_camera: Tensor, config: ModelConfig
) -> Tensor:
    """Sum each pixel's context, weighted by its depth distribution, into the cells along its ray.

    `depth` is `[B, N, D, h, w]` and `context` `[B, N, C, h, w]` for N cameras; `intrinsics` is
    `[B, N, 3, 3]` and `ego_from_camera` `[B, N, 4, 4]`. The result is float32 `[B, C, X, Y]`.
    """
    axes = config.grid.x, config.grid.y, config.height
    bev: Tensor = torch.ops.fiery_ros.splat(
        depth.float(),
        context.float(),
        intrinsics.float(),
        ego_from_camera.float(),
        [config.depth.lower_m, config.depth.resolution_m],
        [axis.lower_m for axis in axes],
        [axis.resolution_m for axis in axes],
        [axis.cells for axis in axes],
    )
    return bev


def _cell_of_each_point(
    depth: Tensor,
    intrinsics: Tensor,
    ego_from_camera: Tensor,
    depth_start_step_m: Sequence[float],
    lower_m: Sequence[float],
    resolution_m: Sequence[float],
    cells: Sequence[int],
) -> Tensor:
    """Flat indices into `[B, X, Y]`, or one past its end, laid out `[B, N, w, D, h]`."""
    batch, _, bins, rows, columns = depth.shape
    device = depth.device
    # Frustum pixels span the image from edge to edge; they are not feature-cell centres.
    u = torch.linspace(0, columns * FEATURE_STRIDE - 1, columns, device=device).view(-1, 1, 1)
    v = torch.linspace(0, rows * FEATURE_STRIDE - 1, rows, device=device)
    start_m, step_m = depth_start_step_m
    depths_m = start_m + step_m * torch.arange(bins, device=device).view(-1, 1)
    ray_from_pixel = ego_from_camera[..., :3, :3] @ torch.linalg.inv(intrinsics)

    indices, inside = [], torch.ones((), dtype=torch.bool, device=device)
    for axis in range(3):
        along_u, along_v, ahead = ray_from_pixel[:, :, axis, :, None, None, None].unbind(2)
        position_m = (along_u * u + along_v * v + ahead) * depths_m
        position_m += ego_from_camera[:, :, axis, 3, None, None, None] - lower_m[axis]
        # Truncation, not floor: the weights learned that cell 0 reaches one cell below the bound.
        index = position_m.div_(resolution_m[axis]).clamp_(-1, cells[axis]).int()
        inside = inside & (index >= 0) & (index < cells[axis])
        indices.append(index)
    sample = torch.arange(batch, device=device, dtype=torch.int32).view(-1, 1, 1, 1, 1)
    flat = (sample * cells[0] + indices[0]) * cells[1] + indices[1]
    return torch.where(inside, flat, batch * cells[0] * cells[1])


def _splat(
    depth: Tensor, context: Tensor, intrinsics: Tensor, ego_from_camera: Tensor, *frustum: Any
) -> Tensor:
    batch, cameras, bins, rows, columns = depth.shape
    channels, (cells_x, cells_y, _) = context.shape[2], frustum[-1]
    with torch.autocast(depth.device.type, enabled=False):
        cell = _cell_of_each_point(depth, intrinsics, ego_from_camera, *frustum).flatten()

    # The rows of one column at one depth mostly share a cell. Summing each such run first needs
    # no sort, and leaves about a twentieth of the points to scatter.
    run_cell, run_length = torch.unique_consecutive(cell, return_counts=True)
    pixel = torch.arange(batch * cameras * rows * columns, device=depth.device, dtype=torch.int32)
    pixel = pixel.view(-1, 1, rows, columns).permute(0, 3, 1, 2).expand(-1, -1, bins, -1)
    run_sums = F.embedding_bag(
        pixel.flatten(),
        context.permute(0, 1, 3, 4, 2).reshape(-1, channels).contiguous(),
        (run_length.cumsum(0) - run_length).int(),
        mode="sum",
        per_sample_weights=depth.permute(0, 1, 4, 2, 3).flatten(),
    )
    bev = context.new_zeros(batch * cells_x * cells_y + 1, channels)
    bev.index_add_(0, run_cell.long(), run_sums)
    return bev[:-1].view(batch, cells_x, cells_y, channels).permute(0, 3, 1, 2)


def _output_like(depth: Tensor, context: Tensor, *geometry: Any) -> Tensor:
    cells_x, cells_y, _ = geometry[-1]
    return context.new_empty(len(context), cells_x, cells_y, context.shape[2]).permute(0, 3, 1, 2)


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.frustum = inputs[4:]


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    depth, context, *calibration = (tensor.detach() for tensor in ctx.saved_tensors)
    with torch.enable_grad():
        bev = _splat(depth.requires_grad_(), context.requires_grad_(), *calibration, *ctx.frustum)
    return *torch.autograd.grad(bev, (depth, context), gradient), *[None] * 6


torch.library.impl("fiery_ros::splat", "default", _splat)
torch.library.register_fake("fiery_ros::splat", _output_like)
torch.library.register_autograd("fiery_ros::splat", _backward, setup_context=_save_inputs)
