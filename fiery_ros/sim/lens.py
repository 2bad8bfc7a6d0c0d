"""Where a camera's pixels lie in a level panorama of bearings and slopes."""

import cv2
import numpy as np
import torch

from fiery_ros.camera import Calibration, Camera
from fiery_ros.errors import FieryError
from fiery_ros.geometry import wrapped

# A panorama has no end at the vertical, so a steeper ray shows what one at 76 degrees does.
_STEEPEST_SLOPE = 4.0
_COLUMNS_PER_PX = 1.25
_MISS_PX = 0.1


class Lens:
    """Bearings are from the base's x axis. The panorama's rows run from the ground up."""

    def __init__(self, camera: Camera, device: torch.device) -> None:
        calibration, mount = camera.calibration, camera.base_from_camera
        self.position_m = mount[:3, 3]
        rays = _fisheye_rays(calibration) if calibration.fisheye else _pinhole_rays(camera)
        x, y, z = np.moveaxis(rays @ mount[:3, :3].T, -1, 0)
        if self.position_m[2] <= 0:
            raise FieryError(f"Camera {camera.name} is not above the ground: raise it.")
        flat = np.maximum(np.hypot(x, y), np.abs(z) / _STEEPEST_SLOPE)
        bearing_rad = camera.heading_rad + wrapped(np.arctan2(y, x) - camera.heading_rad)
        slope = z / flat

        def tensor(values: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(values.astype(np.float32)).to(device)

        bearings_rad, across = _ruler(bearing_rad, 1 / (_COLUMNS_PER_PX * calibration.fx))
        slopes, up = _ruler(slope, 1 / calibration.fy)
        self.bearings_rad, self.slopes = tensor(bearings_rad), tensor(slopes)
        self.slope_per_row = 1 / calibration.fy
        self.ground_rows = int((slopes < 0).sum())
        self.grid = tensor(np.stack([across, up], -1))  # [height, width, 2], for `grid_sample`
        self.slope_of_pixel, self.depth_per_m = tensor(slope), tensor(rays[..., 2] / flat)


def _fisheye_rays(lens: Calibration) -> np.ndarray:
    """Of an equidistant lens, `[height, width, 3]`. OpenCV's end 90 degrees from the axis."""
    rows, columns = np.indices((lens.height, lens.width))
    right_rad, down_rad = (columns - lens.cx) / lens.fx, (rows - lens.cy) / lens.fy
    angle_rad = np.hypot(right_rad, down_rad)
    per_rad = np.sinc(angle_rad / np.pi)
    return np.stack([right_rad * per_rad, down_rad * per_rad, np.cos(angle_rad)], -1)


def _pinhole_rays(camera: Camera) -> np.ndarray:
    """Each pixel's ray where it meets the plane z = 1: `[height, width, 3]`."""
    calibration = camera.calibration
    lens = calibration.matrix, np.array(calibration.distortion)
    size = calibration.height, calibration.width
    pixels = np.indices(size, np.float32)[::-1].reshape(2, -1).T[:, None]
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, _MISS_PX / 10
    plane = cv2.undistortPointsIter(pixels, *lens, np.eye(3), np.eye(3), until).reshape(*size, 2)
    # The corners are the first to go wrong.
    corners = np.ix_([0, -1], [0, -1])
    rays = cv2.convertPointsToHomogeneous(plane[corners].reshape(-1, 2))
    back, _ = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), *lens)
    if not np.abs(back.reshape(2, 2, 2) - pixels.reshape(*size, 2)[corners]).max() < _MISS_PX:
        raise FieryError(
            f"The distortion of {camera.name} leaves its corners without a ray: "
            "weaken it, or narrow fov_deg."
        )
    return np.dstack([plane, np.ones(size)])


def _ruler(values: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Even marks that span `values`, and where those lie, from -1 at the first to 1 at the last."""
    marks = values.min() + step * np.arange(-1, np.ptp(values) / step + 2)
    return marks, 2 * (values - marks[0]) / (marks[-1] - marks[0]) - 1
