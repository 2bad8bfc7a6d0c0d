"""Cameras unlike the training rig's become views that are like them."""

import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fiery_ros import Calibration, Camera, Exposure, Frame, FrameError
from fiery_ros.geometry import Axis, Grid
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.training_rig import LYFT_RIG, NUSCENES_RIG, Band, TrainingRig
from fiery_ros.preprocess.coverage import covered_cells
from fiery_ros.preprocess.looks import rig_of
from fiery_ros.preprocess.prepare import Preparer
from fiery_ros.preprocess.views import PLAIN, ViewChooser
from fiery_ros.sim.rig import Mounted, load_rig
from support.outputs import NUSCENES, needs_nuscenes

GRID = Grid(Axis(-50, 50, 1), Axis(-50, 50, 1))


def camera(name="cam", height_m=1.5, **keys):
    return Mounted(name, (0, 0, height_m), **keys).camera()


def prepared(cameras, images=None, rig=NUSCENES_RIG):
    images = images or [
        np.full((c.calibration.height, c.calibration.width, 3), 255, np.uint8) for c in cameras
    ]
    exposures = [Exposure(c, 0, np.eye(4), i) for c, i in zip(cameras, images, strict=True)]
    return Preparer(ModelConfig(), rig).prepare(Frame(exposures))


def covered_deg(views):
    x, y = np.indices(GRID.shape) - 50
    return 360 * covered_cells(views, GRID)[abs(np.hypot(x, y) - 40) < 8].mean()


def test_the_official_checkpoints_have_their_datasets_rigs(case_path):
    assert load_checkpoint(case_path("baseline")).rig == NUSCENES_RIG
    assert load_checkpoint(case_path("lyft")).rig == LYFT_RIG


@needs_nuscenes
@pytest.mark.parametrize("scene", ["0103", "0916"])
def test_both_of_nuscenes_cars_keep_the_authors_preprocessing(scene):
    keyframe = json.loads((NUSCENES / f"scene-{scene}_keyframes.json").read_text())["keyframes"][0]
    cameras = []
    for name, given in keyframe["cameras"].items():
        (fx, _, cx), (_, fy, cy), _ = given["intrinsics"]
        cameras.append(Camera(name, Calibration(1600, 900, fx, fy, cx, cy), given["camera_to_ego"]))
    images = [*np.random.default_rng(0).integers(0, 256, (6, 900, 1600, 3), np.uint8)]

    ours, plain = prepared(cameras, images), prepared(cameras, images, rig=TrainingRig())

    assert ours.rgb.equal(plain.rgb)
    np.testing.assert_array_equal(ours.ego_from_camera, plain.ego_from_camera)


@pytest.mark.parametrize(("x_m", "focal_px"), [(0.2, 240.8), (1.5, 377.7)])
def test_the_rear_lens_is_kept_only_where_the_training_rig_had_it(x_m, focal_px):
    rear = Mounted("rear", (x_m, 0, 1.54), yaw_deg=180, pitch_deg=-2, fov_deg=89.8).camera()

    assert prepared([rear]).intrinsics[0, 0, 0] == pytest.approx(focal_px, abs=0.1)


def with_lens(mounted, **lens):
    return replace(mounted, calibration=replace(mounted.calibration, **lens))


@pytest.mark.parametrize(
    "given",
    [
        camera(fov_deg=100),
        camera(height_m=1.0),
        camera(height_m=2.5, pitch_deg=6, roll_deg=3),
        camera(height_m=2.0, fov_deg=200, fisheye=True, pitch_deg=25, width=1600, height=900),
        camera(fov_deg=89.8),  # The rear lens, but ahead
        camera(fov_deg=50, width=640, height=480),
        camera(pitch_deg=8, width=1600, height=900),
        camera(fov_deg=80, roll_deg=180, yaw_deg=10),
        camera(fov_deg=110, roll_deg=90, pitch_deg=-5),
        camera(fov_deg=95, distortion=(-0.3, 0.1, 0.01, -0.01, 0)),
        with_lens(camera(fov_deg=115, pitch_deg=20), distortion=(0.02, 0, 0, 0), fisheye=True),
    ],
)
def test_a_view_has_the_trained_lens_and_horizon_and_shows_a_spot_where_it_is(given):
    spot_m, lens, still = np.array([20, 6, 0]), given.calibration, np.zeros(3)
    project = (cv2.fisheye if lens.fisheye else cv2).projectPoints
    ray = (spot_m - given.base_from_camera[:3, 3]) @ given.base_from_camera[:3, :3]
    pixel = project(ray[None, None], still, still, lens.matrix, np.array(lens.distortion))[
        0
    ].ravel()
    image = np.zeros((lens.height, lens.width, 3), np.uint8)
    cv2.circle(image, (16 * pixel).round().astype(int), 16 * 6, (255, 0, 0), -1, shift=4)

    views = prepared([given], [image])

    shown = 0
    for rgb, intrinsics, mount in zip(
        views.rgb, views.intrinsics, views.ego_from_camera, strict=True
    ):
        assert intrinsics[:2].ravel() == pytest.approx([377.7, 0, 240, 0, 377.7, 97.4])
        assert mount[2] == pytest.approx([0, -1, 0, 1.54], abs=1e-4)
        u, v, depth = intrinsics @ ((spot_m - mount[:3, 3]) @ mount[:3, :3])
        if 20 < u / depth < 460:
            found = np.argwhere(rgb[0].numpy() > 180).mean(0)[::-1]
            assert found == pytest.approx([u / depth, v / depth], abs=1)
            shown += 1
    assert shown


@pytest.mark.parametrize(
    ("rig", "kept", "count", "degrees"),
    [
        ("4x100", 4, 8, 360),
        ("6x90", 6, 6, 360),
        ("6x90", 5, 7, 330),
        ("1x120", 1, 2, 120),
        ("3x30", 3, 3, 90),
    ],
)
def test_a_camera_is_split_only_where_coverage_needs_it(rig, kept, count, degrees):
    cameras = [
        replace(mounted, yaw_deg=mounted.yaw_deg + 30, pitch_deg=4) for mounted in load_rig(rig)
    ]

    views = prepared([mounted.camera() for mounted in cameras[:kept]])

    assert len(views.rgb) == count
    assert covered_deg(views) == pytest.approx(degrees, abs=4)


def test_a_view_is_blank_where_a_strong_distortion_would_fold_rays_back():
    image = np.full((450, 800, 3), 90, np.uint8)
    image[:, 300:500] = 255

    views = prepared([camera(fov_deg=20, distortion=(-2.0, 0, 0, 0))], [image])

    assert (views.rgb[0, :, 97, 230:250] == 255).all()
    assert (views.rgb[0, :, 80:110, :150] == 90).all()
    assert covered_deg(views) == pytest.approx(21, abs=3)


def test_fine_detail_does_not_alias():
    stripes = np.zeros((2160, 3840, 3), np.uint8)
    stripes[:, ::3] = 255

    views = prepared([camera(fov_deg=100, width=3840, height=2160)], [stripes])

    assert (views.rgb[..., 5:-5].float() - 85).abs().max() < 10


def test_what_a_narrow_lens_leaves_blank_continues_its_road_and_sky():
    image = np.zeros((450, 800, 3), np.uint8)
    image[:225], image[225:], image[200:300, 350:450] = (130, 170, 240), (70, 70, 70), (255, 0, 0)

    (rgb,) = prepared([camera(fov_deg=30)], [image]).rgb.permute(0, 2, 3, 1).numpy()

    assert (rgb[:95, :100] == (130, 170, 240)).all()
    assert (rgb[100:, :100] == 70).all() and (rgb[-30:] == 70).all()


def treated(cameras, rig=NUSCENES_RIG, base_height_m=0):
    chosen = ViewChooser(rig, ModelConfig())(cameras, base_height_m)
    return {one.name: treatment for one, treatment in zip(cameras, chosen, strict=True)}


@pytest.mark.parametrize(
    "change", [{"pitch_deg": 0.2}, {"roll_deg": 0.3}, {"fov_deg": 66}, {"height_m": 1.53}]
)
def test_a_camera_is_only_resized_within_the_checkpoints_band(change):
    narrow = TrainingRig((camera(),))

    assert treated([camera()], narrow)["cam"] is PLAIN
    assert treated([camera(**change)], narrow)["cam"].views
    assert treated([camera(**change)], narrow._replace(band=Band(1, 1, 0.04, 0.1)))["cam"] is PLAIN


def test_training_stores_the_band_that_most_of_its_cameras_span():
    def scene(pitch_deg, height_m=1.5):
        return [camera(height_m=height_m, pitch_deg=pitch_deg), camera(fov_deg=90)]

    rig = rig_of([scene(0), *[scene(0.8, 1.4), scene(-0.4)] * 20, scene(9)], ModelConfig())

    assert rig.band == pytest.approx(Band(pitch_deg=0.8, height_m=0.1), abs=0.001)
    assert rig_of([scene(0)], ModelConfig()).band == Band()


def test_heights_count_from_the_ground():
    rig = TrainingRig((camera(),))

    assert treated([camera(height_m=1.15)], rig, base_height_m=0.35)["cam"] is PLAIN
    assert treated([camera(height_m=-0.3)], rig, base_height_m=1.8)["cam"] is PLAIN


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"height_m": 0.4}, "0.40 m above the ground.*0.92 to 2.62 m. Fine-tune.*base_height_m"),
        ({"height_m": 3.2}, "3.20 m above the ground"),
        ({"pitch_deg": 28}, "does not show the far road"),
    ],
)
def test_what_resampling_cannot_serve_is_unknown_and_named(keys, words, caplog):
    odd, ahead, behind = camera("odd", **keys), camera("ahead"), camera("behind", yaw_deg=180)

    assert covered_deg(prepared([odd, behind])) == pytest.approx(65, abs=3)
    assert re.search(f"WARNING.*odd is left out: .*{words}", caplog.text)
    assert not treated([odd, ahead])["odd"].is_fault
    with pytest.raises(FrameError, match=words):
        prepared([odd])


@pytest.mark.parametrize(
    "keys",
    [{"fov_deg": 30}, {"fov_deg": 30, "yaw_deg": 30}, {"fov_deg": 90, "yaw_deg": 0.4}],
    ids=["zoom", "zoom on a seam", "stereo partner"],
)
def test_a_camera_that_adds_no_bearing_is_left_out_until_it_does(keys):
    ring, extra = [mounted.camera() for mounted in load_rig("6x90")], camera("extra", **keys)
    images = [np.full((450, 800, 3), level, np.uint8) for level in range(7)]

    beside = prepared([*ring, extra], images)

    assert beside.rgb.equal(prepared(ring, images[:6]).rgb)
    assert "adds no bearing to cam_0" in treated([*ring, extra])["extra"].words
    assert treated([*ring[2:], extra])["extra"].views


def test_a_ring_of_wide_cameras_keeps_them_all():
    assert all(t.views for t in treated([m.camera() for m in load_rig("6x130")]).values())
