"""An engine that sees the vehicles it is told of, and exact collisions between rectangles."""

from dataclasses import replace

import numpy as np
import torch

from fiery_ros import Exposure, Frame, Predictor, Settings
from fiery_ros.engines import Engine
from fiery_ros.geometry import invert, planar_pose
from support import drive, planted

CAR_M = 4.5, 2.0
CONFIG = replace(planted.CONFIG, frames=1, probabilistic=True, latent_channels=2)
# Far from the origin, and askew
EGO = planar_pose(500_000.3, 5_400_000.1, 0.7)
_X_M, _Y_M = np.meshgrid(np.arange(-24, 24, 0.5), np.arange(-12, 12, 0.5), indexing="ij")


def straight(x_m, y_m, vx_mps=0, vy_mps=0, yaw_rad=0):
    """x, y and yaw at each step."""
    return [(x_m + vx_mps * t_s, y_m + vy_mps * t_s, yaw_rad) for t_s in np.arange(5) / 2]


def in_odom(poses):
    """`[..., 3]` around `EGO`."""
    poses = np.array(poses, float)
    poses[..., :2] = poses[..., :2] @ EGO[:2, :2].T + EGO[:2, 3]
    poses[..., 2] += 0.7
    return poses


def _heads(paths):
    maps = np.zeros((5, 7, *_X_M.shape), np.float32)
    maps[:, 1:3] = -9
    for path in paths:
        moves_m = np.diff(path, axis=0, append=path[-1:])[:, :2]
        for heads, (x_m, y_m, yaw_rad), move_m in zip(maps, path, moves_m, strict=False):
            to_centre_m = x_m - _X_M + 1j * (y_m - _Y_M)
            own_m = to_centre_m * np.exp(-1j * yaw_rad)
            inside = (abs(own_m.real) < CAR_M[0] / 2) & (abs(own_m.imag) < CAR_M[1] / 2)
            heads[1, inside] = 9
            heads[2] = np.maximum(heads[2], 3 - abs(to_centre_m) ** 2)
            heads[3:5, inside] = 2 * to_centre_m.real[inside], 2 * to_centre_m.imag[inside]
            heads[5:7, inside] = 2 * move_m[:, None]
    return maps


class World:
    """Vehicles' paths lie around `EGO`, wherever the ego has driven since."""

    def __init__(self, samples=1, has_flow=True, **settings):
        self._futures, self._channels = None, 7 if has_flow else 5
        stages = {
            "lift": lambda *_: torch.zeros(1, 1, *_X_M.shape),
            "present": lambda state: torch.zeros(1, 2, 2),
            "forecast": self._forecast,
        }
        config = replace(CONFIG, predicts_flow=has_flow)
        engine = Engine(config, stages, "scripted", "fp32", torch.device("cpu"))
        self.predictor = Predictor(Settings(samples=samples, **settings), engine=engine)

    def see(self, paths, time_s=0, ego=(0, 0, 0), cameras=drive.CAMERAS):
        """`paths` may be a function of the latent."""
        ego_from_start = invert(planar_pose(*ego))

        def futures(latent):
            poses = np.reshape(paths(latent) if callable(paths) else paths, (-1, 5, 3)) * 1.0
            poses[..., :2] = poses[..., :2] @ ego_from_start[:2, :2].T + ego_from_start[:2, 3]
            return poses - (0, 0, ego[2])

        self._futures, stamp_ns = futures, drive.START_NS + round(time_s * 1e9)
        pose, image = EGO @ planar_pose(*ego), drive.image(0)
        return self.predictor.predict(Frame([Exposure(c, stamp_ns, pose, image) for c in cameras]))

    def _forecast(self, state, latents):
        maps = np.stack([_heads(self._futures(latent.numpy())) for latent in latents])
        return torch.from_numpy(maps[:, :, : self._channels])


def gaps_m(poses, size_m, other_poses, other_size_m):
    """Between rectangles around `[..., 3]`, along the side that parts them most."""
    apart_m = (other_poses - poses)[..., :2] @ [1, 1j]
    turns = [np.exp(1j * one[..., 2]) for one in (poses, other_poses)]
    halves = [
        turn * side * np.asarray(size)[..., index] / 2
        for turn, size in zip(turns, (size_m, other_size_m), strict=True)
        for index, side in enumerate((1, 1j))
    ]
    axes = [turn * side for turn in turns for side in (1, 1j)]
    gaps = [abs((apart_m / a).real) - sum(abs((half / a).real) for half in halves) for a in axes]
    return np.max(np.broadcast_arrays(*gaps), 0)
