"""nuScenes' and Lyft's layouts, their labels, and `fiery convert`."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from fiery_ros import FieryError, Settings
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.boxes import Boxes
from fiery_ros.cli.main import main
from fiery_ros.datasets import Source
from fiery_ros.datasets.labels import IGNORED, head_targets, rasterise
from fiery_ros.datasets.simulated import SimulatedScene
from fiery_ros.datasets.sources import held_out_scenes, training_scenes
from fiery_ros.datasets.splits import scene_names
from fiery_ros.geometry import planar_pose
from fiery_ros.model.config import MODELS
from fiery_ros.sim.drive import Drive
from support import outputs, tables
from support.outputs import needs_nuscenes

CONFIG = MODELS["full"]


@pytest.fixture
def copy(nuscenes_root, tmp_path):
    return shutil.copytree(nuscenes_root, tmp_path / "copy")


def test_the_tables_give_back_the_drive(nuscenes_root):
    drive = Drive(2, 4, tables.RIG)
    simulated = SimulatedScene(drive, CONFIG)

    (scene,) = held_out_scenes(Source(str(nuscenes_root), keep_hidden=True), CONFIG, 0, None)

    assert scene.keyframes == 8
    (views, depths), (true, _) = scene.views(3), simulated.views(3)
    assert depths is None
    np.testing.assert_allclose(views.intrinsics, true.intrinsics[::-1])
    np.testing.assert_allclose(views.ego_from_camera, true.ego_from_camera[::-1], atol=1e-9)
    assert (views.rgb.float() - true.rgb.flip(0)).abs().mean() < 10
    stamp_ns = scene.frame(3).stamp_ns
    drawn = rasterise(drive.boxes(stamp_ns), drive.odom_from_base(stamp_ns), CONFIG.grid)
    np.testing.assert_array_equal(scene.instances(3)[0] > 0, drawn > 0)

    (filtered,) = held_out_scenes(Source(str(nuscenes_root / "v1.0-mini")), CONFIG, 0, None)
    shown = np.isin(drawn, drive.visible_ids(stamp_ns)) & (drawn > 0)
    assert 0 < shown.sum() < (drawn > 0).sum()
    np.testing.assert_array_equal(filtered.instances(3)[0] > 0, shown)


def test_lyft_gives_a_scene_for_each_phase_of_the_step(tmp_path):
    scenes = {f"host-{i}": tables.of_drive(Drive(i, 3.2, tables.RIG), 0.2) for i in range(2)}
    tables.write(tmp_path, "train_data", scenes)
    config = MODELS["full-lyft"]

    even, odd = training_scenes(Source(str(tmp_path)), config)

    assert even.keyframes == odd.keyframes == 8
    stamps_ns = [scene.frame(index).stamp_ns for index in (0, 1) for scene in (even, odd)]
    assert [*np.diff(stamps_ns)] == [200_000_000] * 3
    assert odd.instances(2).any((1, 2)).tolist() == [True] * 6
    with pytest.raises(FieryError, match=r"0\.2 s apart.*step of 0\.5 s"):
        training_scenes(Source(str(tmp_path)), CONFIG)


@pytest.mark.parametrize(
    ("folder", "names", "held_out"),
    [
        ("v1.0-trainval", [f"scene-{number:04}" for number in range(1200)], 150),
        ("v1.0-mini", ["scene-0061", "scene-0103", "scene-0553", "scene-0916"], 2),
        ("train_data", [f"host-{number}" for number in range(180)], 49),
    ],
)
def test_the_official_splits_share_no_scene(tmp_path, folder, names, held_out):
    listed = SimpleNamespace(scene_names=names, folder=tmp_path / folder)

    train, val = scene_names(listed, "train"), scene_names(listed, "val")

    assert len(val) == held_out
    assert sorted(train + val) == sorted(names)


def test_a_splits_file_comes_first(copy):
    splits = {"train": ["scene-0061", "scene-0103"], "val": ["scene-9"]}
    (copy / "v1.0-mini/splits.json").write_text(json.dumps(splits), "utf-8-sig")

    assert len({*training_scenes(Source(str(copy)), CONFIG)}) == 2
    with pytest.raises(FieryError, match="no scene scene-9"):
        held_out_scenes(Source(str(copy)), CONFIG, 0, None)


def test_own_scenes_end_at_gaps_and_are_drawn_by_their_length(tmp_path):
    keyframes = [*tables.of_drive(Drive(0, 10, tables.RIG))]
    tables.write(tmp_path, "tables", {"mine": keyframes[:8] + keyframes[9:]})

    scenes = training_scenes(Source(str(tmp_path)), CONFIG)

    assert [scene.keyframes for scene in scenes] == [8] * 2 + [11] * 5


@needs_nuscenes
@pytest.mark.parametrize(
    ("name", "present", "cells"),
    [  # What wayveai/fiery's dataset and trainer make of the same tables
        ("scene-0103", 20, [1009, 1004, 1096, 1116, 1210]),
        ("scene-0916", 34, [2085, 2008, 1982, 1778, 1595]),
    ],
)
def test_real_boxes_give_the_authors_labels(tmp_path, name, present, cells):
    tables.write(tmp_path, "v1.0-mini", {name: [*tables.of_real(name)][present - 2 : present + 5]})

    (scene,) = held_out_scenes(Source(str(tmp_path)), CONFIG, 0, None)

    assert (scene.instances(2) > 0).sum((1, 2)) == pytest.approx(cells, rel=0.015)


def test_a_box_gives_its_cells_centre_offset_and_flow():
    ego = planar_pose(500_000, 5_000_000, 1.0)

    def car(x_m):
        return Boxes(np.array([7]), (ego @ planar_pose(x_m, -5))[None], np.array([[4.0, 2, 1.5]]))

    ids = np.stack([rasterise(car(x_m), ego, CONFIG.grid) for x_m in (10, 13)])
    now, last = head_targets(ids)

    assert np.argwhere(ids[0] == 7)[[0, -1]].tolist() == [[116, 88], [124, 92]]
    assert now[:, 116, 92] == pytest.approx([1, np.exp(-20 / 9), 4, -2, 6, 0])
    assert now[:, 120, 87] == pytest.approx([0, np.exp(-1), *[IGNORED] * 4])
    assert (last[4:] == IGNORED).all()


def _cut(path):
    path.write_bytes(path.read_bytes()[:100])


def _rename_cars(path):
    path.write_text(path.read_text().replace('"name": "vehicle.car"', '"name": "auto"'))


def _drop_a_row(path):
    rows = json.loads(path.read_text())
    rows.remove(
        next(
            r
            for r in rows
            if "CAM_0" in r["token"]
            and "0061" in r["token"]
            and r["timestamp"] % 500_000 == 480_000
        )
    )
    path.write_text(json.dumps(rows))


@pytest.mark.parametrize(
    ("pattern", "damage", "words"),
    [
        ("v1.0-mini/ego_pose.json", lambda path: path.unlink(), "lacks the table ego_pose.json"),
        ("v1.0-mini/sample.json", _cut, "sample.json is damaged"),
        ("v1.0-mini/sample_data.json", _drop_a_row, "scene-0061 has not one image of CAM_0"),
        ("v1.0-mini/ego_pose.json", _drop_a_row, "no 'CAM_0-"),
        ("samples/CAM_1/*0061-5.jpg", lambda path: path.unlink(), "scene-0061-5.jpg"),
        ("v1.0-mini", lambda path: path.with_name("v1.0-trainval").mkdir(), "several versions"),
        ("v1.0-mini", shutil.rmtree, "has no folder of tables"),
        ("v1.0-mini/category.json", _rename_cars, "no visible vehicle"),
    ],
)
def test_what_is_missing_is_named_before_training_starts(
    copy, tmp_path, capsys, pattern, damage, words
):
    damage(*copy.glob(pattern))

    assert main(["train", "--data", str(copy), "--out", str(tmp_path / "run")]) == 1

    assert words in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("flags", "frames"), [([], 8), (["--sweeps"], 16)])
def test_a_converted_scene_needs_no_settings(nuscenes_root, tmp_path, flags, frames):
    command = ["convert", "nuscenes", str(nuscenes_root), "--scene", "103"]

    assert main([*command, "--out", str(tmp_path), *flags]) == 0

    with open_bag(tmp_path) as bag:
        found = [*Recording(bag, Settings()).frames()]
    assert len(found) == frames
    true = Drive(2, 4, tables.RIG).frame(found[0].stamp_ns)
    for ours, theirs in zip(found[0].exposures, true.exposures[::-1], strict=True):
        assert ours.stamp_ns == theirs.stamp_ns
        np.testing.assert_allclose(ours.odom_from_base, theirs.odom_from_base, atol=1e-9)
        np.testing.assert_allclose(
            ours.camera.base_from_camera, theirs.camera.base_from_camera, atol=1e-9
        )
    assert len(outputs.read(tmp_path)["/ground_truth/vehicles"]) == 8


def test_an_unknown_scene_is_refused(nuscenes_root, tmp_path, capsys):
    command = ["convert", "nuscenes", str(nuscenes_root), "--scene", "7", "--out", str(tmp_path)]

    assert main(command) == 1
    assert "scene-0007: give one of its 2 scenes, such as scene-0061" in capsys.readouterr().err
