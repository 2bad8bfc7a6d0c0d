"""The grid from above, with the ego heading up: vehicles now, their futures, and their paths."""

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Rgb
from fiery_ros.geometry import UNKNOWN, invert
from fiery_ros.outputs.backdrop import EGO_OUTLINE_M, RING_M
from fiery_ros.postprocess.vehicle import Path, Vehicle
from fiery_ros.prediction.result import Prediction
from fiery_ros.render import style

_BRANCH_RAD, _BRANCH_M = 0.2, 3.0  # Paths this long, whose ends lie this far apart, are a fork.
_RING, _UNSEEN, _NEWCOMER = (48, 56, 70), (52, 40, 44), (110, 120, 140)
_FUTURE_OPACITY = 0.24, 0.2  # At the first and the last step


def birds_eye(prediction: Prediction, height_px: int) -> Rgb:
    grid = prediction.grid
    px_per_cell = height_px / max(grid.shape)
    px_per_m = px_per_cell / grid.resolution_m
    rows, columns = (round(cells * px_per_cell) for cells in grid.shape)
    far_corner_m = grid.centres_m(np.array(grid.shape) - 0.5)

    ego_from_odom = invert(prediction.odom_from_ego)

    def in_ego(odom_m: NDArray[np.float64]) -> NDArray[np.float64]:
        return odom_m @ ego_from_odom[:3, :3].T + ego_from_odom[:3, 3]

    def pixels(ego_m: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.asarray((far_corner_m - ego_m[..., :2])[..., ::-1] * px_per_m - 0.5)

    cells = np.ascontiguousarray(_cells(prediction)[::-1, ::-1])
    picture = np.asarray(
        cv2.resize(cells, (columns, rows), interpolation=cv2.INTER_CUBIC), np.uint8
    )
    turn_rad = np.linspace(0, 2 * np.pi, 120)
    circle, rings = np.stack([np.cos(turn_rad), np.sin(turn_rad)], 1), np.zeros_like(picture)
    for radius_m in range(RING_M, int(np.hypot(*far_corner_m)) + 1, RING_M):
        style.line(rings, pixels(radius_m * circle), _RING, 1)
    np.maximum(picture, rings, out=picture)
    ego_px = style.subpixels(pixels(EGO_OUTLINE_M))
    cv2.fillConvexPoly(picture, ego_px, style.INK, cv2.LINE_AA, style.SUBPIXEL_BITS)

    for vehicle in prediction.vehicles:
        for share, points_m in vehicle.paths:
            path_px = pixels(in_ego(points_m))
            if np.linalg.norm(path_px[-1] - path_px[0]) > px_per_m:
                style.line(picture, path_px, style.INK, style.path_width_px(share))
                style.line(picture, path_px[[-1, -1]], style.INK, 3 + round(4 * share))
        if len(branches := _branches(vehicle)) > 1:
            for share, points_m in branches:
                column, row = pixels(in_ego(points_m[-1])).astype(int).tolist()
                style.write(picture, f"{share:.0%}", (column + 5, row + 4))

    horizon_s = (len(prediction.probability) - 1) * prediction.step_s
    future = f"   faint: next {horizon_s:g} s" if horizon_s else ""
    picture[-26:] //= 2
    style.write(picture, f"solid: now{future}   rings: {RING_M} m", (8, rows - 9))
    return picture


def _branches(vehicle: Vehicle) -> list[Path]:
    """Paths that differ only in speed lie on each other, so they get one share between them."""
    found: dict[complex, Path] = {}
    for share, points_m in vehicle.paths:
        if abs(reach_m := complex(*(points_m[-1] - points_m[0])[:2])) > _BRANCH_M:
            way = next((m for m in found if abs(np.angle(reach_m / m)) < _BRANCH_RAD), reach_m)
            before = found.get(way, Path(0, points_m))
            found[way] = before._replace(share=before.share + share)
    return [*found.values()]


def _cells(prediction: Prediction) -> Rgb:
    """The steps laid over each other, the present on top."""
    probability, ids = prediction.probability, prediction.instance_ids
    palette = np.full((int(ids.max()) + 1, 3), _NEWCOMER, np.float32)
    for vehicle in prediction.vehicles:
        palette[vehicle.id] = style.colour_of(vehicle)
    cells = np.where(probability[0, ..., None] == UNKNOWN, _UNSEEN, style.BACKGROUND).astype("f4")
    opacities = [1, *np.linspace(*_FUTURE_OPACITY, len(ids) - 1)]
    for step in reversed(range(len(ids))):
        share = opacities[step] * probability[step, ..., None].clip(0)
        cells += share * (palette[ids[step]] - cells)
    return cells.astype(np.uint8)
