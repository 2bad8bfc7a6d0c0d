"""Decoding, undistortion, resizing and grouping on the GPU, beside the same on the CPU."""

import threading
from concurrent.futures import Future
from dataclasses import replace
from unittest import mock

import cv2
import numpy as np
import pytest
import torch

from fiery_ros import Calibration, Exposure, Frame, FrameError
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.training_rig import NUSCENES_RIG, TrainingRig
from fiery_ros.postprocess.grouping import group
from fiery_ros.preprocess import gpu_prepare
from fiery_ros.preprocess.gpu_prepare import GpuPreparer
from fiery_ros.preprocess.prepare import Preparer
from parity import cases
from support import drive

pytest.importorskip("simplejpeg")  # The reference decodes with it.
PINHOLE = Calibration(1600, 900, 1000, 1000, 810, 440)


@pytest.fixture
def preparer(cuda):
    return GpuPreparer(ModelConfig(), TrainingRig(), cuda)


def picture(calibration):
    return cv2.resize(drive.image(0), (calibration.width, calibration.height))


def jpeg(rgb):
    """Small ones keep full-size chroma: nvJPEG repeats those samples, and libjpeg blends."""
    sampling = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    bgr = rgb[..., ::-1] if rgb.ndim == 3 else rgb
    return cv2.imencode(".jpg", bgr, sampling if len(rgb) < 900 else [])[1].tobytes()


def frame(image, calibration=PINHOLE):
    return Frame([Exposure(drive.camera("front", 0, calibration), 0, np.eye(4), image)])


@pytest.mark.parametrize("form", ["pixels", "JPEG", "grey JPEG", "JPEG with a tail"])
@pytest.mark.parametrize(
    "calibration",
    [
        PINHOLE,
        Calibration(321, 243, 200, 200, 160, 120),
        replace(PINHOLE, distortion=(0.3, 0.1, 0.01, -0.01, 0)),
        replace(PINHOLE, distortion=(0, 0, 0, 0), fisheye=True),
    ],
)
def test_an_image_is_prepared_as_on_the_cpu(preparer, calibration, form, caplog):
    image = picture(calibration)
    if "JPEG" in form:
        image = jpeg(image[..., 0] if "grey" in form else image) + b"tail" * ("tail" in form)

    ours = preparer.prepare(frame(preparer.receive("front", calibration, image), calibration))

    expected = Preparer(ModelConfig()).prepare(frame(image, calibration))
    assert ours.rgb.is_cuda
    assert "nvJPEG refuses" not in caplog.text
    assert (ours.rgb.cpu().float() - expected.rgb).abs().mean() < 1
    np.testing.assert_array_equal(ours.intrinsics, expected.intrinsics)


@pytest.mark.parametrize(
    ("calibration", "views"),
    [
        (PINHOLE, 2),
        (replace(PINHOLE, distortion=(0,) * 4, fisheye=True), 2),
        (replace(PINHOLE, fx=3000, fy=3000), 1),  # It fills only a part of its view.
    ],
)
def test_an_image_is_resampled_as_on_the_cpu(cuda, calibration, views):
    preparer, image = GpuPreparer(ModelConfig(), NUSCENES_RIG, cuda), picture(calibration)

    ours = preparer.prepare(frame(preparer.receive("front", calibration, image), calibration))

    expected = Preparer(ModelConfig(), NUSCENES_RIG).prepare(frame(image, calibration))
    assert (ours.rgb.is_cuda, len(ours.rgb)) == (True, views)
    assert (ours.rgb.cpu().float() - expected.rgb).abs().mean() < 1


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (jpeg(picture(PINHOLE))[:20_000], "front .it is not a whole JPEG"),
        (b"\xff\xd8 nonsense \xff\xd9", "front .it is not a whole JPEG"),
        (jpeg(drive.image(0)[:80]), "front is 160x80, but its calibration is for 1600x900"),
        (np.zeros((900, 1600), np.uint8), "give uint8 RGB"),
    ],
    ids=["cut off", "nonsense", "small", "grey"],
)
def test_a_bad_image_fails_its_frame_and_no_other(preparer, image, cause):
    started = preparer.receive("front", PINHOLE, image)

    with pytest.raises(FrameError, match=cause):
        preparer.prepare(frame(started))
    assert preparer.prepare(frame(jpeg(picture(PINHOLE)))).rgb.cpu().any()


def test_the_cpu_decodes_what_nvjpeg_refuses_and_that_is_said_once(preparer, monkeypatch, caplog):
    monkeypatch.setattr(gpu_prepare, "decode_jpeg", mock.Mock(side_effect=RuntimeError("Absent")))

    views = [preparer.prepare(frame(jpeg(picture(PINHOLE)))) for _ in range(2)]

    assert views[1].rgb.cpu().any()
    assert caplog.messages == ["nvJPEG refuses JPEGs of front (Absent): the CPU decodes them."]


def test_a_caller_may_reuse_an_array_that_was_received(preparer):
    image = np.full((900, 1600, 3), 200, np.uint8)

    started = preparer.receive("front", PINHOLE, image)
    image[:] = 0

    assert (preparer.prepare(frame(started)).rgb.cpu() == 200).all()


def test_images_that_come_too_fast_wait_until_they_are_needed(preparer):
    go = threading.Event()

    def slow():
        go.wait()
        return drive.image(0)

    images = [preparer.receive("front", drive.CALIBRATION, slow) for _ in range(100)]
    go.set()

    assert [isinstance(image, Future) for image in images] == [True] * 12 + [False] * 88
    first, last = (preparer.prepare(frame(images[i], drive.CALIBRATION)).rgb for i in (0, -1))
    assert first.cpu().equal(last.cpu())


def test_cells_are_grouped_as_on_the_cpu(cuda):
    stored = {k: torch.from_numpy(v) for k, v in np.load(cases.HERE / "instances.npz").items()}
    is_vehicle, centreness = stored["segmentation"].argmax(1) == 1, stored["instance_center"][:, 0]
    centreness[-1] = 0  # A step without any centre
    inputs = is_vehicle, centreness, stored["instance_offset"], stored["instance_flow"][:-1]

    sums, of_cell = (result.cpu() for result in group(*(tensor.to(cuda) for tensor in inputs)))

    expected = group(*inputs)
    assert of_cell.equal(expected.of_cell)
    torch.testing.assert_close(sums, expected.sums)
    assert len(of_cell[0].unique()) > 30
    assert not of_cell[-1].any()
