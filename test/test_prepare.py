import gc
import threading
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fiery_ros import Calibration, Exposure, Frame, FrameError, Predictor, Settings
from fiery_ros.bags.reader import open_bag
from fiery_ros.bags.recording import Recording
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.training_rig import NUSCENES_RIG
from fiery_ros.preprocess.prepare import Preparer
from parity import cases
from support import drive, planted
from support.outputs import NUSCENES, needs_nuscenes


def prepared(frame):
    return Preparer(ModelConfig()).prepare(frame)


@needs_nuscenes
def test_real_frames_are_prepared_as_by_the_authors():
    expected = np.load(NUSCENES / "scene-0103_expected.npz")
    names = "front_left", "front", "front_right", "back_left", "back", "back_right"
    settings = Settings(cameras=[f"cam_{name}/image_rect/compressed" for name in names])
    with open_bag(NUSCENES / "scene-0103_bag") as bag:
        frames = [prepared(frame) for frame in Recording(bag, settings).frames()]

    images = cases.probe(np.stack([views.rgb.numpy() for views in frames])).astype(int)
    assert np.abs(images - expected["images"]).max() <= 1
    for name in ("intrinsics", "ego_from_camera"):
        ours = [getattr(views, name) for views in frames]
        np.testing.assert_allclose(ours, expected[name], atol=1e-4)


PINHOLE = Calibration(1600, 900, 1000, 1000, 810, 440)


@pytest.mark.parametrize(
    "calibration",
    [
        PINHOLE,
        Calibration(640, 480, 400, 400, 320, 250),
        Calibration(1242, 375, 720, 720, 610, 170),
        replace(PINHOLE, distortion=(-0.3, 0.1, 0.01, -0.01, 0)),
        replace(PINHOLE, distortion=(0.5, 0.1, 0, 0, 0, 0.9, 0.2, 0)),
        replace(PINHOLE, distortion=(0, 0, 0, 0), fisheye=True),
    ],
)
def test_a_spot_lands_where_the_prepared_intrinsics_say(calibration):
    ray, still = np.array([0.45, 0.12, 1.0]), np.zeros(3)
    project = (cv2.fisheye if calibration.fisheye else cv2).projectPoints
    distortion = np.array(calibration.distortion, float)
    pixel = project(ray[None, None], still, still, calibration.matrix, distortion)[0].ravel()
    image = np.zeros((calibration.height, calibration.width, 3), np.uint8)
    cv2.circle(image, pixel.round().astype(int), 8, (255, 0, 0), -1)
    exposure = Exposure(drive.camera("", 0, calibration), 0, np.eye(4), image)

    views = prepared(Frame([exposure]))

    assert views.rgb.shape == (1, 3, 224, 480)
    spot = np.argwhere(views.rgb[0, 0].numpy() > 127).mean(0)[::-1]
    assert spot == pytest.approx((views.intrinsics[0] @ ray)[:2], abs=1)


def test_cells_that_no_camera_looks_at_are_unknown_unless_a_vehicle_is_there():
    predictor, backwards = Predictor(engine=planted.engine()), [drive.camera("rear", 180)]
    prediction = [predictor.predict(drive.frame(row, backwards)) for row in drive.stamps(3)][-1]

    def percent_at(x_m, y_m):
        return prediction.percent[0, round(2 * (x_m + 24)), round(2 * (y_m + 12))]

    # The camera sees 38.7 degrees to each side.
    assert [percent_at(-10, y_m) for y_m in (-9, -7, 0, 7, 9)] == [-1, 0, 0, 0, -1]
    assert (percent_at(10, -5), percent_at(10, 5)) == (-1, 100)
    assert ((prediction.probability == -1) == (prediction.percent == -1)).all()


def test_an_image_of_the_calibrations_shape_is_its_view_at_another_size():
    image = cv2.resize(drive.image(0), (1600, 900))
    camera = drive.camera("", 0, replace(PINHOLE, distortion=(-0.2, 0.05, 0, 0, 0)))

    whole, half = (
        prepared(Frame([Exposure(camera, 0, np.eye(4), pixels)]))
        for pixels in (image, cv2.resize(image, (800, 450), interpolation=cv2.INTER_AREA))
    )

    np.testing.assert_allclose(half.intrinsics, whole.intrinsics)
    assert (half.rgb.float() - whole.rgb).abs().mean() < 0.5


@pytest.mark.parametrize(
    "lens",
    [NUSCENES_RIG.cameras[0].calibration, replace(PINHOLE, distortion=(-0.2, 0.05, 0, 0, 0))],
)
def test_an_image_that_was_received_is_prepared_as_one_that_was_not(lens):
    preparer = Preparer(ModelConfig(), NUSCENES_RIG)
    camera, image = (
        replace(NUSCENES_RIG.cameras[0], calibration=lens),
        np.tile(drive.image(0), (10, 10, 1)),
    )

    early, late = (
        preparer.prepare(Frame([Exposure(camera, 0, np.eye(4), given)]))
        for given in (preparer.receive(camera.name, lens, image), image)
    )

    assert early.rgb.equal(late.rgb)
    np.testing.assert_array_equal(early.intrinsics, late.intrinsics)


def test_a_cpu_starts_on_an_image_only_while_it_does_not_forecast():
    engine, busy, go = planted.engine(), threading.Event(), threading.Event()

    def slow(*inputs):
        busy.set()
        go.wait()
        return engine.stages["forecast"](*inputs)

    predictor = Predictor(engine=replace(engine, stages=engine.stages | {"forecast": slow}))
    *_, window = (predictor.add(drive.frame(row)) for row in drive.stamps(3))
    image = drive.image(0)
    with ThreadPoolExecutor(1) as thread:
        forecast = thread.submit(predictor.forecast, window)
        assert busy.wait(30)
        meanwhile = predictor.receive("front", drive.CALIBRATION, image)
        go.set()

    assert forecast.result().vehicles
    assert meanwhile is image
    assert isinstance(predictor.receive("front", drive.CALIBRATION, image), Future)


def test_what_another_preparer_has_received_is_refused():
    started = Preparer(ModelConfig()).receive("cam_0", drive.CALIBRATION, drive.image(0))

    with pytest.raises(FrameError, match="cam_0 was received by another Predictor"):
        prepared(Frame([Exposure(drive.CAMERAS[0], 0, np.eye(4), started)]))


def test_a_bad_image_does_not_keep_the_others_of_its_frame_in_memory():
    images = [drive.image(0), b"junk"]
    frame = Frame([*map(Exposure, drive.CAMERAS, [0, 0], [np.eye(4)] * 2, images)])
    preparer, good = Preparer(ModelConfig()), weakref.ref(images[0])
    gc.disable()
    try:
        assert len(preparer.prepare(frame, lambda *_: None).rgb) == 1
        preparer._workers.shutdown()
        del frame, images
        assert good() is None
    finally:
        gc.enable()
