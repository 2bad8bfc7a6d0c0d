import cv2
import numpy as np
import pytest

from fiery_ros import Calibration, FrameError
from fiery_ros.bags.typestore import new
from fiery_ros.inputs.calibration import read_calibration
from fiery_ros.inputs.images import BitDepth, read_image, unpack_pixels
from fiery_ros.inputs.topics import CameraTopics
from fiery_ros.preprocess.pixels import decoded
from support import drive, recorded, swatches


def read(message):
    return decoded("/camera", read_image("/camera", message, unpack_pixels))


def compressed(pixels, extension, described):
    data = cv2.imencode(extension, pixels)[1].ravel()
    return new("sensor_msgs/CompressedImage", format=described, data=data)


@pytest.mark.parametrize("padding", [0, 2, 12])
@pytest.mark.parametrize(("encoding", "pixels"), swatches.RAW)
def test_a_red_patch_stays_red(encoding, pixels, padding):
    swatches.assert_red(read(recorded.raw_image(pixels, encoding, padding=padding)))


@pytest.mark.parametrize(
    ("pixels", "extension", "described"),
    [
        (swatches.BGR, ".jpg", "jpeg"),
        (swatches.BGR, ".jpg", "rgb8; jpeg compressed bgr8"),
        (swatches.RGB, ".jpg", "rgb8; jpeg compressed rgb8"),
        (swatches.BGR.astype(np.uint16) * 257, ".png", "bgr16; png compressed bgr16"),
        (swatches.mosaic("grbg"), ".png", "bayer_grbg8; png compressed "),
        (swatches.BGR, ".tiff", "bgr8; tiff compressed "),
        (swatches.RGB, ".tiff", "rgb8; tiff compressed "),
        (swatches.RGB.astype(np.uint16) * 257, ".tiff", "rgb16; tiff compressed "),
        (np.dstack([swatches.RGB, swatches.RGB[..., 0]]), ".tiff", "rgba8; tiff compressed "),
        (
            swatches.mosaic("rggb").astype(np.uint16) * 257,
            ".tiff",
            "bayer_rggb16; tiff compressed ",
        ),
    ],
)
def test_a_compressed_red_patch_stays_red(pixels, extension, described):
    swatches.assert_red(read(compressed(pixels, extension, described)))


@pytest.mark.parametrize(("height", "step"), [(8, 8), (12, 8), (8, 12), (8, 16)])
@pytest.mark.parametrize(("encoding", "colour"), [("nv12", (116, 201)), ("nv21", (201, 116))])
def test_a_red_patch_in_two_planes_stays_red(encoding, colour, height, step):
    planes = np.vstack([np.full((8, 8), 88), np.tile(colour, (4, 4))]).astype(np.uint8)
    message = recorded.raw_image(planes, encoding, padding=8 * (step == 16))
    message.height, message.step = height, step

    swatches.assert_red(read(message))


@pytest.mark.parametrize(("row_bytes", "step"), [(8, 8), (8, 24), (12, 12)])
def test_a_red_patch_in_nv24_stays_red(row_bytes, step):
    planes = np.full(8 * row_bytes, 88), np.tile([116, 201], 8 * row_bytes)
    data = np.concatenate(planes).astype(np.uint8)
    message = new("sensor_msgs/Image", height=8, width=8, step=step, encoding="nv24", data=data)

    swatches.assert_red(read(message))


def test_a_jpeg_with_a_hole_is_refused_and_one_with_padding_is_not():
    jpeg, end = cv2.imencode(".jpg", drive.image(0))[1].tobytes()[:-2], b"\xff\xd9"

    for holed in jpeg[:2000] + end, jpeg[:2000] + jpeg[3000:] + end:
        with pytest.raises(FrameError, match="not a whole JPEG"):
            decoded("/camera", holed)
    np.testing.assert_array_equal(decoded("", jpeg + bytes(40) + end), decoded("", jpeg + end))


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("is_png", [False, True])
def test_a_cameras_bit_depth_is_found_and_does_not_fall_in_the_dark(bits, is_png):
    depth = BitDepth()

    def read_back(bgr):
        deep = bgr.astype(np.uint16) << (bits - 8)
        message = compressed(deep, ".png", "png") if is_png else recorded.raw_image(deep, "bgr16")
        return read_image("/camera", message, unpack_pixels, depth)[..., ::-1]

    read_back(swatches.BGR // 16)
    for bgr in swatches.BGR // 2, swatches.BGR, swatches.BGR // 16:
        np.testing.assert_array_equal(read_back(bgr), bgr)


def test_mono_becomes_grey():
    assert (read(recorded.raw_image(np.full((4, 4), 77, np.uint8), "mono8")) == [77, 77, 77]).all()


@pytest.mark.parametrize("fault", ["cut JPEG", "empty JPEG", "short data", "no step", "depth"])
def test_an_unreadable_image_names_its_topic(fault):
    message = recorded.raw_image(swatches.RGB, "32FC1" if fault == "depth" else "rgb8")
    if "JPEG" in fault:
        message = compressed(drive.image(0), ".jpg", "jpeg")
    if fault == "no step":
        message.step = 0
    elif fault != "depth":
        message.data = message.data[: 0 if fault == "empty JPEG" else len(message.data) // 2]

    with pytest.raises(FrameError, match=r"image (on|of) /camera"):
        read(message)


def calibration(name="image_raw", **changes):
    return read_calibration(
        CameraTopics(f"/rectory/{name}", "/info"), recorded.camera_info(**changes)
    )


def test_raw_images_use_k_and_d_and_rectified_ones_p():
    info = {"distortion_model": "plumb_bob", "d": np.array([-0.2, 0, 0, 0, 0])}
    info["p"] = np.array([90.0, 0, 81, 0, 0, 91, 44, 0, 0, 0, 1, 0])

    assert calibration(**info) == Calibration(160, 90, 100, 100, 80, 45, (-0.2, 0, 0, 0, 0))
    assert calibration("image_rect/compressed", **info) == Calibration(160, 90, 90, 91, 81, 44)


def test_p_stands_in_for_a_zero_k():
    assert calibration(k=np.zeros(9)) == drive.CALIBRATION


def test_roi_and_binning_apply():
    roi = new("sensor_msgs/RegionOfInterest", x_offset=20, y_offset=10, width=120, height=80)

    assert calibration(roi=roi, binning_x=2, binning_y=2) == Calibration(60, 40, 50, 50, 30, 17.5)


@pytest.mark.parametrize(
    "changes",
    [
        {"k": np.zeros(9), "p": np.zeros(12)},
        {"k": np.full(9, np.nan)},
        {"distortion_model": "double_sphere", "d": np.ones(4)},
        {"distortion_model": "plumb_bob", "d": np.ones(3)},
    ],
)
def test_an_unusable_calibration_names_its_topic(changes):
    with pytest.raises(FrameError, match="/info is unusable"):
        calibration(**changes)
