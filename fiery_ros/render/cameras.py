"""The cameras' images, with the predicted footprints and paths on their ground."""

import math
from collections.abc import Collection

import cv2
import numpy as np
from numpy.typing import NDArray

from fiery_ros.camera import Camera, Exposure, Frame, Rgb
from fiery_ros.errors import FrameError
from fiery_ros.geometry import invert, planar_pose
from fiery_ros.postprocess.vehicle import Path, Vehicle
from fiery_ros.prediction.result import Prediction
from fiery_ros.preprocess.pixels import pinhole_image_of
from fiery_ros.render import style

_NEAREST_M = 0.5  # What lies nearer to a camera's plane, or behind it, is cut off.
_OPACITY = 0.45
_PIECES = 24  # Of each straight line, so that cutting it is dropping points
_CORNERS = np.array([[1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0], [1, 1, 0]]) / 2


def cameras(
    rig: Collection[Camera], frame: Frame, prediction: Prediction | None, size_px: tuple[int, int]
) -> Rgb:
    """The more forward half above the others, which are mirrored, so that left is always left."""
    ahead = sorted(rig, key=lambda camera: abs(camera.heading_rad))
    columns = math.ceil(len(ahead) / 2) if len(ahead) > 2 else 1
    upper = sorted(ahead[:columns], key=lambda camera: -camera.heading_rad)
    lower = sorted(ahead[columns:], key=lambda camera: camera.heading_rad % (2 * math.pi))
    width, height = size_px[0] // columns, size_px[1] // (2 if lower else 1)

    picture = np.full((size_px[1], size_px[0], 3), style.BACKGROUND, np.uint8)
    shapes = [
        (style.colour_of(v), _outline_m(v), [Path(share, _cut_up(m)) for share, m in v.paths])
        for v in (prediction.vehicles if prediction else ())
    ]
    exposures = {exposure.camera.name: exposure for exposure in frame.exposures}
    for row, half in enumerate([upper, lower]):
        for column, camera in enumerate(half):
            try:
                tile = _tile(exposures[camera.name], shapes, width - 2, height - 2)
            except (FrameError, KeyError):
                style.write(picture, "no image", (column * width + 8, row * height + height // 2))
                continue
            tile = tile[:, ::-1] if row else tile
            top = row * height + (height - tile.shape[0]) // 2
            left = column * width + (width - tile.shape[1]) // 2
            picture[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    if lower:
        style.write(picture, "mirrored", (8, size_px[1] - 9))
    return picture


_Points = NDArray[np.float64]


def _tile(
    exposure: Exposure,
    shapes: list[tuple[style.Colour, _Points, list[Path]]],
    width: int,
    height: int,
) -> Rgb:
    whole, calibration = pinhole_image_of(exposure)
    scale = min(width / calibration.width, height / calibration.height)
    size = max(round(calibration.width * scale), 1), max(round(calibration.height * scale), 1)
    tile = np.asarray(cv2.resize(whole, size, interpolation=cv2.INTER_AREA), np.uint8)
    camera_from_odom = invert(exposure.odom_from_base @ exposure.camera.base_from_camera)
    pixel_from_odom = np.diag([scale, scale, 1]) @ calibration.matrix @ camera_from_odom[:3]

    def project(points_m: _Points) -> _Points:
        seen = points_m @ pixel_from_odom[:, :3].T + pixel_from_odom[:, 3]
        seen = seen[seen[:, 2] > _NEAREST_M]
        return np.asarray(seen[:, :2] / seen[:, 2:])

    filled, hulls, lines = tile.copy(), [], []
    for colour, outline_m, paths in shapes:
        if len(outline_px := project(outline_m)):
            hull = cv2.convexHull(style.subpixels(outline_px))
            cv2.fillConvexPoly(filled, hull, colour, cv2.LINE_AA, style.SUBPIXEL_BITS)
            hulls.append((hull, colour))
        for share, points_m in paths:
            path_px = project(points_m)
            style.line(filled, path_px, colour, 1 + round(8 * share))
            lines.append((path_px, colour, style.path_width_px(share)))
    cv2.addWeighted(filled, _OPACITY, tile, 1 - _OPACITY, 0, tile)
    for hull, colour in hulls:
        cv2.polylines(tile, [hull], True, colour, 1, cv2.LINE_AA, style.SUBPIXEL_BITS)
    for line in lines:
        style.line(tile, *line)
    return tile


def _outline_m(vehicle: Vehicle) -> _Points:
    turn = planar_pose(0, 0, vehicle.yaw_rad)[:3, :3]
    return _cut_up(vehicle.position_m + _CORNERS * (vehicle.length_m, vehicle.width_m, 0) @ turn.T)


def _cut_up(points_m: _Points) -> _Points:
    return np.linspace(points_m[:-1], points_m[1:], _PIECES, axis=1).reshape(-1, 3)
