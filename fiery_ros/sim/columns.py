"""What a viewer sees along each bearing, from the ground up.

Every solid stands on flat ground, so the rays of one bearing share their hits, and a farther solid
shows only above all nearer ones. That makes a column of the picture a short list of coloured
stretches, whose ends are slopes: height over distance, from the viewer.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from fiery_ros.sim.solids import BASE, FRONT_LAMP, GLASS, PAINT, REAR_LAMP, Shape, Solids

VIEW_M = 85.0
_HITS = 8
WALL_BANDS, TOP_BANDS = 6, 5
# What each hit adds to its column: the ground before it, its wall, and its top.
STRETCHES = 1 + WALL_BANDS + TOP_BANDS


class Columns(NamedTuple):
    """`[bearings, hits, ...]`, nearest first. A hit that is none lies at `VIEW_M` and is flat."""

    solid: Tensor
    distance_m: Tensor
    ends: Tensor  # [..., STRETCHES]: the slope at which each ends, if nothing stood in front
    material: Tensor  # [..., STRETCHES - 1]: into the solid's palette
    normal_rad: Tensor  # Which way the wall faces

    def seen_ends(self) -> Tensor:
        """`[bearings, hits * STRETCHES]`: a stretch that is hidden ends where it starts."""
        return self.ends.flatten(1).cummax(1).values


def cast(solids: Solids, height_m: float, bearings_rad: Tensor) -> Columns:
    """`solids` are placed around the viewer, and `bearings_rad` rise evenly."""
    solid, enter_m, leave_m = _nearest_hits(solids, bearings_rad)
    x_m, y_m, yaw_rad = solids.poses[solid].unbind(-1)
    shape: Any = Shape(*solids.shapes.T[:, solid, None])  # With a tensor in each field
    from_x_m, from_y_m = (v[..., None] for v in _viewer_in_solid(x_m, y_m, yaw_rad))
    ray_rad = (bearings_rad[:, None] - yaw_rad)[..., None]
    ray_x, ray_y, enter_m, leave_m = ray_rad.cos(), ray_rad.sin(), enter_m[..., None], leave_m

    beside = ((from_x_m * ray_y - from_y_m * ray_x) / shape.half_width).clamp(-1, 1)
    outline = (1 - shape.roundness * beside.square()) * (enter_m < VIEW_M)

    def rise(distance_m: Tensor) -> Tensor:
        """0 at the belt and 1 on the roof."""
        x_m = from_x_m + distance_m * ray_x
        rear = (x_m - shape.rear_foot_x) / (shape.rear_top_x - shape.rear_foot_x)
        front = (shape.front_foot_x - x_m) / (shape.front_foot_x - shape.front_top_x)
        return torch.minimum(rear, front).clamp(0, 1)

    knots = shape.rear_foot_x, shape.rear_top_x, shape.front_top_x, shape.front_foot_x
    knots_m = (torch.cat(knots, -1) - from_x_m) / _nonzero(ray_x)
    knots_m = knots_m.where(ray_x > 0, knots_m.flip(-1)).clamp(enter_m, leave_m[..., None])
    across_m = torch.cat([enter_m, knots_m, leave_m[..., None]], -1)
    rises = rise(across_m)
    tops_m = (shape.belt + (shape.roof - shape.belt) * rises) * outline
    is_screen = (rises[..., 1:] - rises[..., :-1]).abs() > 1e-3

    hit_x_m, hit_y_m = from_x_m + enter_m * ray_x, from_y_m + enter_m * ray_y
    on_end = hit_x_m.abs() - shape.half_length > hit_y_m.abs() - shape.half_width
    bands_m, wall = _wall(shape, hit_x_m, hit_y_m, on_end, tops_m[..., :1])
    ends = [(bands_m - height_m) / enter_m, (tops_m - height_m) / across_m]
    normal_rad = torch.atan2(hit_y_m * ~on_end, hit_x_m * on_end)
    normal_rad = torch.lerp(normal_rad, ray_rad + torch.pi + 1.2 * beside, shape.roundness)
    material = torch.cat([wall, torch.where(is_screen, GLASS, PAINT)], -1)
    normal_rad = normal_rad[..., 0] + yaw_rad
    return Columns(solid, enter_m[..., 0], torch.cat(ends, -1), material, normal_rad)


def _wall(
    shape: Any, x_m: Tensor, y_m: Tensor, on_end: Tensor, top_m: Tensor
) -> tuple[Tensor, Tensor]:
    """The heights at which the bands start, and their materials."""
    wheel_m = (shape.wheel_radius**2 - (x_m.abs() - shape.axle_x).square()).clamp(min=0).sqrt()
    base_m = (wheel_m + shape.wheel_radius * (wheel_m > 0)).clamp(min=shape.base_top)
    glass_top_m = (top_m - 0.07).clamp(max=shape.glass_top)
    starts = 0 * x_m, base_m, shape.lamp_bottom, shape.lamp_top, shape.glass_bottom, glass_top_m
    starts_m = torch.cat(starts, -1).minimum(top_m)

    is_vehicle = shape.wheel_radius > 0
    from_pane = (y_m.where(on_end, x_m) / shape.pane_width % 1 - 0.5).abs()
    in_pane = from_pane < torch.where(is_vehicle, 0.46, 0.28)
    in_lamp = torch.where(is_vehicle, on_end & (y_m.abs() > 0.5 * shape.half_width), in_pane)
    lamp = torch.where(in_lamp, torch.where(x_m > 0, FRONT_LAMP, REAR_LAMP), PAINT)
    glass = torch.where(in_pane & (x_m > shape.glass_from_x), GLASS, PAINT)
    paint = torch.full_like(lamp, PAINT)
    return starts_m, torch.cat([torch.full_like(lamp, BASE), paint, lamp, paint, glass, paint], -1)


def _nearest_hits(solids: Solids, bearings_rad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each bearing, the solids that it crosses first, and where it enters and leaves them."""
    x_m, y_m, _ = solids.poses.T
    range_m, radius_m = x_m.hypot(y_m), solids.shapes[:, :2].norm(dim=1)
    middle_rad, half_rad = bearings_rad.mean(), (bearings_rad[-1] - bearings_rad[0]) / 2
    off_rad = ((y_m.atan2(x_m) - middle_rad + torch.pi) % (2 * torch.pi) - torch.pi).abs()
    in_view = (off_rad < half_rad + (radius_m / range_m).clamp(max=1).asin()) | (range_m < radius_m)
    in_view &= range_m < VIEW_M + radius_m
    in_view[:_HITS] = True  # So that there are enough to choose from
    (candidates,) = in_view.nonzero(as_tuple=True)

    poses, shapes, _ = solids.pick(candidates)
    ray_rad = bearings_rad[:, None] - poses[:, 2]
    spans_m = []
    for from_m, ray, half_m in zip(
        _viewer_in_solid(*poses.T), (ray_rad.cos(), ray_rad.sin()), shapes.T[:2], strict=True
    ):
        per_m = _nonzero(ray).reciprocal()
        middle_m, reach_m = -from_m * per_m, half_m * per_m.abs()
        spans_m.append((middle_m - reach_m, middle_m + reach_m))
    (enter_x, leave_x), (enter_y, leave_y) = spans_m
    enter_m, leave_m = enter_x.maximum(enter_y), leave_x.minimum(leave_y)
    enter_m = enter_m.where((enter_m < leave_m) & (enter_m > 0), VIEW_M).clamp(max=VIEW_M)
    enter_m, nearest = enter_m.topk(_HITS, largest=False)
    # Where two overlap, the second takes over.
    next_m = F.pad(enter_m[:, 1:], (0, 1), value=VIEW_M)
    return candidates[nearest], enter_m, leave_m.gather(1, nearest).clamp(enter_m, next_m)


def _viewer_in_solid(x_m: Tensor, y_m: Tensor, yaw_rad: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = yaw_rad.cos(), yaw_rad.sin()
    return -x_m * cos - y_m * sin, x_m * sin - y_m * cos


def _nonzero(values: Tensor) -> Tensor:
    return values.abs().clamp(min=1e-6).copysign(values)
