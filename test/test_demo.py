"""The demo weights, `fiery demo`, and `--video`."""

import json
from dataclasses import replace

import av
import numpy as np
import pytest

from fiery_ros import Predictor, Settings
from fiery_ros.cli.main import main
from fiery_ros.datasets.simulated import SimulatedScene
from fiery_ros.engines import load_engine
from fiery_ros.evaluation.evaluate import evaluate
from fiery_ros.model.checkpoint import load_checkpoint
from fiery_ros.model.config import MODELS
from fiery_ros.postprocess.vehicle import Path
from fiery_ros.render import style
from fiery_ros.render.birds_eye import birds_eye
from fiery_ros.render.cameras import cameras
from fiery_ros.sim.drive import Drive
from fiery_ros.sim.rig import load_rig
from support import ablations, drive, outputs, planted, recorded


@pytest.fixture(scope="module")
def engine():
    return load_engine(Settings("demo"))


def test_the_weights_are_small_and_never_the_default():
    demo = load_checkpoint("demo")

    assert demo.path.stat().st_size <= 10_000_000
    assert demo.config == MODELS["compact"]
    assert [camera.name for camera in demo.rig.cameras] == [mounted.name for mounted in load_rig()]
    assert Settings().checkpoint != "demo"


def test_the_weights_predict_unseen_futures_from_their_history(engine):
    drives = (Drive(seed, 6, load_rig()) for seed in range(500, 508))
    scenes = [ablations.painted_once(SimulatedScene(drive, engine.config)) for drive in drives]

    scores = evaluate(Predictor(engine=engine), scenes)

    model = scores["model"]
    assert model["iou"] >= 45
    assert model["vpq"] >= max(35, scores["static"]["vpq"] + 5)
    for denied in ablations.without_motion, ablations.without_past:
        assert evaluate(Predictor(engine=denied(engine)), scenes)["model"]["vpq"] < model["vpq"] - 3


def test_the_demo_leaves_a_bag_a_video_and_scores(engine, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    assert main(["demo", "--seconds", "3.5"]) == 0

    (out,) = (tmp_path / "fiery_demo").iterdir()
    predictions = outputs.read(out / "output")["/fiery/prediction"]
    with av.open(out / "output/video.mp4") as video:
        times_s = [frame.time for frame in video.decode(video=0)]
    assert times_s == pytest.approx(np.arange(len(predictions)) / 10)
    assert json.loads((out / "scores.json").read_text())["model"]["iou"] > 45
    assert "video.mp4" in capsys.readouterr().out

    # From the bags alone, in the odometry frame.
    _, *true = outputs.read(out / "drive")["/ground_truth/vehicles"][-1].markers
    true_m = np.array([(m.pose.position.x, m.pose.position.y) for m in true])
    found = [(v.pose.position.x, v.pose.position.y) for v in predictions[-1].vehicles]
    assert len(found) >= 3
    assert np.median([np.linalg.norm(true_m - xy_m, axis=1).min() for xy_m in found]) < 0.5


def test_a_replay_that_fails_leaves_no_video(tmp_path, tiny_path):
    bag = recorded.write_bag(
        tmp_path / "bag", recorded.without(recorded.records(drive.stamps(3)), "camera_info")
    )
    flags = "--out", str(tmp_path / "out"), "--checkpoint", tiny_path, "--video"

    assert main(["replay", str(bag), *flags]) == 1
    assert not (tmp_path / "out").exists()


def test_a_planted_vehicle_is_drawn_where_it_is():
    predictor = Predictor(engine=planted.engine())
    for stamps_ns in drive.stamps(3):
        frame = drive.frame(stamps_ns)
        prediction = predictor.predict(frame)
    colour = style.colour_of(prediction.vehicles[0])

    def centre_px(picture):
        found = np.argwhere(np.abs(picture.astype(int) - colour).max(-1) < 40)
        return (found.min(0) + found.max(0)) / 2

    # 10 pixels a metre, forward up and left to the left, from a corner at 23.75 and 11.75 m
    assert centre_px(birds_eye(prediction, 480)) == pytest.approx([137, 67], abs=1.5)

    dark = replace(frame.exposures[0], image=np.zeros((90, 160, 3), np.uint8))
    now = replace(prediction.vehicles[0], paths=(Path(1, prediction.vehicles[0].path_m[:1]),))
    picture = cameras(
        [dark.camera],
        replace(frame, exposures=[dark]),
        replace(prediction, vehicles=(now,)),
        (322, 182),
    )
    corners_m = [(x, y, 0, 1) for x in (7.75, 12.25) for y in (3.75, 6.25)]
    camera_from_ego = (
        np.linalg.inv(dark.odom_from_base @ dark.camera.base_from_camera) @ prediction.odom_from_ego
    )
    u, v, depth = drive.CALIBRATION.matrix @ camera_from_ego[:3] @ np.transpose(corners_m)
    expected = [(px.clip(0).min() + px.max()) + 1 for px in (v / depth, u / depth)]
    assert centre_px(picture) == pytest.approx(expected, abs=2)
