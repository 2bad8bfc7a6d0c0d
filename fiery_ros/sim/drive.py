"""One drive through one town: the ego's poses, its cameras' pictures, and the truth."""

from functools import cached_property, lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.boxes import Boxes
from fiery_ros.camera import Camera, Exposure, Frame, Rgb
from fiery_ros.geometry import NS_PER_S, Pose, planar_pose
from fiery_ros.sim import things
from fiery_ros.sim.columns import STRETCHES, VIEW_M, Columns, cast
from fiery_ros.sim.lens import Lens
from fiery_ros.sim.painter import Ground, Light, paint
from fiery_ros.sim.rig import MOST_CAMERAS, Rig
from fiery_ros.sim.solids import REAR_LAMP, Shape, Solids, Thing
from fiery_ros.sim.streets import JUNCTIONS, Streets
from fiery_ros.sim.town import furnish
from fiery_ros.sim.traffic import Traffic

START_NS = 1_700_000_000 * NS_PER_S
# As nuScenes' labels, which FIERY leaves out below this.
LEAST_VISIBLE = 0.4
_CPU = torch.device("cpu")
_WHEELS, _ROOF = map(Shape._fields.index, ("wheel_radius", "roof"))

_lens = lru_cache(2 * MOST_CAMERAS)(Lens)


@lru_cache(4)
def cameras_of(rig: Rig) -> tuple[Camera, ...]:
    return tuple(mounted.camera() for mounted in rig)


class Drive:
    """From `START_NS` on. The traffic is driven on the CPU, and pictures are made on `device`.

    `stream` keeps apart sets of drives that must never share one, such as training's.
    """

    def __init__(
        self, seed: int, duration_s: float, rig: Rig, device: torch.device = _CPU, stream: int = 0
    ) -> None:
        self.rig, self.cameras, self.duration_s = rig, cameras_of(rig), duration_s
        self._device = device
        for camera in self.cameras:  # One that cannot be painted is refused here.
            _lens(camera, device)
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[stream]))
        streets = Streets.draw(rng)
        self._town_m = JUNCTIONS * torch.tensor(streets.spacing_m, dtype=torch.float64)
        self._light = Light.draw(rng, device)
        self._ground = Ground(streets.ground(rng).to(device), streets.spacing_m)
        self._traffic = Traffic(streets, duration_s, rng)
        deck = things.ego_deck(min(mounted.position_m[2] for mounted in rig))
        moving = [Thing((0, 0, 0), *look) for look in [deck, *self._traffic.looks[1:]]]
        self._solids = Solids.of(moving + furnish(streets, self._traffic.reserved_m, rng))
        self._traffic_at = lru_cache(2 * len(rig))(self._traffic.at)

    def odom_from_base(self, stamp_ns: int) -> Pose:
        return planar_pose(*self._traffic_at(_seconds(stamp_ns))[0][0].tolist())

    def frame(self, stamp_ns: int) -> Frame:
        """The frame whose newest exposure is at `stamp_ns`. Pictures are made when asked for."""
        first_ns = stamp_ns - max(mounted.delay_ns for mounted in self.rig)
        stamps_ns = [first_ns + mounted.delay_ns for mounted in self.rig]
        return Frame(
            [
                Exposure(camera, ns, self.odom_from_base(ns), partial(self.image, camera, ns))
                for camera, ns in zip(self.cameras, stamps_ns, strict=True)
            ]
        )

    def image(self, camera: Camera, stamp_ns: int) -> Rgb:
        return self.shoot(camera, stamp_ns).rgb.permute(1, 2, 0).contiguous().cpu().numpy()

    def shoot(self, camera: Camera, stamp_ns: int) -> "Shot":
        lens = _lens(camera, self._device)
        solids, viewer = self._around(lens.position_m, stamp_ns)
        solids = solids.to(self._device)
        columns = cast(solids, float(lens.position_m[2]), lens.bearings_rad + viewer[2])
        rgb = paint(lens, columns, solids.palettes, viewer, self._ground, self._light)
        return Shot(rgb, lens, columns, solids.shapes[:, _WHEELS] > 0)

    def boxes(self, stamp_ns: int) -> Boxes:
        """Every vehicle but the ego, within the view's reach, seen or not."""
        solids, (x_m, y_m, _) = self._around(np.zeros(3), stamp_ns)
        is_near = solids.poses[:, :2].norm(dim=1) < VIEW_M
        ids = np.flatnonzero(is_near & (solids.shapes[:, _WHEELS] > 0))
        sizes_m = solids.shapes[:, [0, 1, _ROOF]].numpy()[ids] * np.array([2.0, 2, 1])
        poses = [
            planar_pose(x_m + dx_m, y_m + dy_m, yaw_rad, size_m[2] / 2)
            for (dx_m, dy_m, yaw_rad), size_m in zip(
                solids.poses[ids].tolist(), sizes_m, strict=True
            )
        ]
        return Boxes(ids, np.reshape(poses, (-1, 4, 4)), sizes_m)

    def visible_ids(self, stamp_ns: int) -> NDArray[np.int64]:
        """The solids of which `LEAST_VISIBLE` shows, from the middle of the rig."""
        solids, _ = self._around(self._middle_m, stamp_ns)
        columns = cast(solids, float(self._middle_m[2]), torch.linspace(-np.pi, np.pi, 721)[1:])
        seen = columns.seen_ends().view_as(columns.ends)
        extents = seen[..., -1] - seen[..., 0], columns.ends.amax(-1) - columns.ends[..., 0]
        shown, whole = (
            columns.solid.flatten().bincount(extent.flatten(), len(solids.poses))
            for extent in extents
        )
        return np.flatnonzero(shown > LEAST_VISIBLE * whole + 1e-6)

    @cached_property
    def _middle_m(self) -> NDArray[np.float64]:
        return np.asarray(np.mean([c.base_from_camera[:3, 3] for c in self.cameras], 0))

    def _around(
        self, on_base_m: NDArray[np.float64], stamp_ns: int
    ) -> tuple[Solids, tuple[float, float, float]]:
        """The solids' nearest copies around a point on the ego; its x and y, and the ego's yaw."""
        moving, braking = self._traffic_at(_seconds(stamp_ns))
        base = self.odom_from_base(stamp_ns)
        viewer_m = torch.from_numpy(base[:2, :3] @ on_base_m + base[:2, 3])
        poses = torch.cat([moving, self._solids.poses[len(moving) :]])
        poses[0, :2] += things.EGO_DECK_X_M * torch.from_numpy(base[:2, 0])
        half_m = self._town_m / 2
        poses[:, :2] = (poses[:, :2] - viewer_m + half_m) % self._town_m - half_m
        palettes = self._solids.palettes.clone()
        palettes[1 : len(moving), REAR_LAMP][braking[1:]] = torch.tensor(things.BRAKE_LAMP)
        x_m, y_m = viewer_m.tolist()
        return Solids(poses.float(), self._solids.shapes, palettes), (x_m, y_m, float(moving[0, 2]))


class Shot:
    """A picture, uint8 `[3, height, width]`, and what its pixels show."""

    def __init__(self, rgb: Tensor, lens: Lens, columns: Columns, is_vehicle: Tensor) -> None:
        self.rgb, self._lens, self._columns, self._is_vehicle = rgb, lens, columns, is_vehicle

    def depth(self, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """At some pixels, the depth along the optical axis in metres, and whether of a vehicle."""
        lens, hits = self._lens, self._columns
        slope = lens.slope_of_pixel[rows, columns]
        bearing = (lens.grid[rows, columns, 0] + 1) / 2 * (len(lens.bearings_rad) - 1)
        bearing = bearing.round().long()
        ends = hits.seen_ends()[bearing]
        stretch = (ends < slope[..., None]).sum(-1) % ends.shape[-1]  # The sky is as the ground.
        hit, on_solid = stretch // STRETCHES, stretch % STRETCHES > 0
        ground_m = float(lens.position_m[2]) / (-slope).clamp(min=1e-6)
        distance_m = hits.distance_m[bearing, hit].where(on_solid, ground_m)
        is_vehicle = on_solid & self._is_vehicle[hits.solid[bearing, hit]]
        return distance_m * lens.depth_per_m[rows, columns], is_vehicle


def _seconds(stamp_ns: int) -> float:
    return (stamp_ns - START_NS) / NS_PER_S
