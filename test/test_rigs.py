"""The ground, and cameras that are left out, in replay's outputs and in `fiery inspect`."""

import json
from dataclasses import replace

import numpy as np
import pytest

from fiery_ros import Settings
from fiery_ros import message_fields as fields
from fiery_ros.bags.recorder import record
from fiery_ros.bags.typestore import new
from fiery_ros.cli.main import main
from fiery_ros.engines import load_engine
from fiery_ros.geometry import planar_pose
from fiery_ros.replay.run import replay
from fiery_ros.sim.drive import Drive
from fiery_ros.sim.rig import Mounted, load_rig
from fiery_ros.sim.sensors import readings
from support import drive, outputs, recorded

RING = tuple(replace(mounted, width=400, height=225) for mounted in load_rig())
EXTRA = "/extra/image_raw/compressed"


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    engine = load_engine(Settings("demo"))

    def run(rig):
        folder, simulated = tmp_path_factory.mktemp("rig"), Drive(3, 1.2, rig)
        record(folder / "bag", simulated.cameras, readings(simulated, 2))
        (folder / "config").write_text("fiery: {ros__parameters: {checkpoint: demo}}")
        replay(folder / "bag", folder / "out", Settings("demo"), engine=engine)
        assert main(["inspect", str(folder / "bag"), "--config", str(folder / "config")]) == 0
        summary = json.loads((folder / "out/summary.json").read_text())
        messages = outputs.read(folder / "out")
        statuses = {s.name.removeprefix("fiery: "): s for s in messages["/diagnostics"][-1].status}
        return messages["/fiery/occupancy"][-1].data, statuses, summary

    return run


def test_a_zoom_beside_the_ring_changes_nothing_and_is_listed_everywhere(replayed, capsys):
    zoom = Mounted("extra", (1.7, 0, 1.55), fov_deg=30, width=400, height=225)

    grid, statuses, summary = replayed((*RING, zoom))

    reason = "is left out: it adds no bearing to /cam_front/image_raw/compressed"
    assert reason in capsys.readouterr().out
    assert summary["unused_reasons"] == {EXTRA: reason}
    assert [(v.key, v.value) for v in statuses["unused topics"].values] == [(EXTRA, reason)]
    assert {status.level for status in statuses.values()} == {0}
    np.testing.assert_array_equal(grid, replayed(RING)[0])


def test_a_camera_that_is_too_high_leaves_its_bearings_unknown_and_names_the_cure(replayed, capsys):
    mast = Mounted("extra", (0, 0, 3.5), 180, pitch_deg=4, roll_deg=-2, width=400, height=225)

    grid, statuses, summary = replayed((*RING[:3], mast))

    printed = capsys.readouterr().out
    assert "pitch 4.0 deg, roll -2.0 deg" in printed and "No problems" not in printed
    assert statuses["prediction"].level == 1
    for text in printed, summary["camera_treatments"][EXTRA], statuses["prediction"].message:
        assert "3.50 m above the ground" in text and "Fine-tune" in text
    assert (grid.reshape(104, 104)[45:60, :40] == -1).all()


@pytest.mark.parametrize(
    ("link", "settings", "height_m", "words"),
    [
        (None, {}, 0, "taken to lie at base_link. If not, set base_height_m"),
        (("base_link", "base_footprint", -0.35), {}, 0.35, "at base_footprint, 0.35 m below"),
        (("base_link", "base_footprint", -0.35), {"base_height_m": 0}, 0, "base_height_m says"),
        (None, {"base_height_m": 1.8}, 1.8, "1.80 m below base_link"),
    ],
)
def test_the_ground_is_found_and_said(tmp_path, caplog, link, settings, height_m, words):
    caplog.set_level("INFO")
    records = recorded.records(drive.stamps(3))
    if link:
        static = next(record for record in records if record.topic == "/tf_static").message
        added = fields.transforms(new, 0, [(*link[:2], planar_pose(0, 0, 0, link[2]))])
        static.transforms.extend(added.transforms)

    frames = recorded.frames(tmp_path, records, **settings)

    assert [frame.base_height_m for frame in frames] == pytest.approx([height_m] * 3)
    assert caplog.text.count(words) == 1


def test_inspect_draws_the_rig_of_a_bag_without_poses(tmp_path):
    records = [r for r in recorded.records(drive.stamps(2)) if r.topic not in ("/tf", "/odom")]
    bag, picture, config = (tmp_path / name for name in ("bag", "rig.png", "rig.yaml"))
    recorded.write_bag(bag, records)

    assert main(["inspect", str(bag), "--draw", str(picture), "--write-config", str(config)]) == 1

    assert picture.stat().st_size > 1000 and "cam_5" in config.read_text()
