"""Cameras that send H.264 or H.265."""

import av
import numpy as np
import pytest

from fiery_ros import FrameError
from fiery_ros.inputs.image_reader import ImageReader
from fiery_ros.inputs.images import unpack_pixels
from support import drive, recorded, swatches, videos

STAMPS_NS = drive.stamps(20, rate_hz=10)
HEADER = recorded.camera_info().header


def encoded(*arguments, stamps_ns=STAMPS_NS, **keywords):
    return videos.encoded(recorded.records(stamps_ns), *arguments, **keywords)


def stamps_of(frames):
    """Every picture must be the one of its stamp, and none smeared."""
    for exposure in (exposure for frame in frames for exposure in frame.exposures):
        assert np.abs(exposure.image().astype(int) - videos.scene(exposure.stamp_ns)).mean() < 8
    return [[exposure.stamp_ns for exposure in frame.exposures] for frame in frames]


@pytest.mark.parametrize(
    ("kind", "codec", "b_frames"),
    [
        ("compressed", "h264", 0),
        ("compressed", "h265", 0),
        ("foxglove", "h264", 2),
        ("foxglove", "h265", 0),
        ("ffmpeg", "libx264", 0),
        ("ffmpeg", "hevc;yuv420p;bgr8;bgr8", 2),
    ],
)
def test_video_gives_every_frame(tmp_path, kind, codec, b_frames):
    records = encoded(kind, codec, b_frames=b_frames)

    assert stamps_of(recorded.frames(tmp_path, records)) == STAMPS_NS.tolist()
    assert stamps_of(recorded.live_frames(records)[0]) == STAMPS_NS.tolist()


@pytest.mark.parametrize("rate_hz", [2, 5])
def test_b_frames_at_a_low_rate_are_not_sorted_by_their_stamps(tmp_path, rate_hz):
    stamps_ns = drive.stamps(12, rate_hz)

    frames = recorded.frames(tmp_path, encoded(stamps_ns=stamps_ns, b_frames=2))

    assert [[e.stamp_ns for e in frame.exposures] for frame in frames] == stamps_ns.tolist()


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_a_stream_that_is_joined_late_counts_from_its_first_keyframe(tmp_path, codec):
    records = [
        r for r in encoded(codec=codec) if "/tf" in r.topic or r.logged_ns >= STAMPS_NS[3, 0]
    ]

    frames = recorded.frames(tmp_path, records)

    assert stamps_of(frames) == STAMPS_NS[videos.KEYFRAME_INTERVAL :].tolist()


@pytest.mark.parametrize(
    ("codec", "options"),
    [("h264", ""), ("h264", ":cabac=0:8x8dct=0:weightp=0"), ("h264", ":cqm=jvt"), ("h265", "")],
)
@pytest.mark.parametrize("lost", [2, 8])
def test_after_a_lost_packet_the_camera_is_out_until_a_keyframe(codec, options, lost):
    records = encoded(codec=codec, options=options)
    topic, expected_ns = "/cam_2/image_raw/compressed", STAMPS_NS.tolist()
    records = [r for r in records if (r.topic, r.logged_ns) != (topic, STAMPS_NS[lost, 2])]

    frames, pipeline = recorded.live_frames(records)

    for row in expected_ns[lost : 8 if lost < 8 else 16]:
        del row[2]
    assert stamps_of(frames) == expected_ns
    assert "waits for a keyframe" in pipeline._health.cameras[topic].last_problem


def test_a_bayer_mosaic_in_the_brightness_is_converted():
    planes = np.vstack([np.tile(swatches.mosaic("grbg"), (2, 2)), np.full((8, 16), 128, np.uint8)])
    ((_, data),) = videos.packets(
        [av.VideoFrame.from_ndarray(planes, "yuv420p")], "libx264", options=":qp=1"
    )
    packet = videos.message("ffmpeg", HEADER, "h264;yuv420p;bayer_grbg8;bayer_grbg8", data)

    (image,) = ImageReader("/camera", unpack_pixels).add(packet)

    swatches.assert_red(image.source()[:8, :8])


@pytest.mark.parametrize("data", [b"", b"\0\0\1", b"\0\0\1\x67\x64", bytes(range(256))])
def test_a_packet_that_is_no_video_gives_no_image(data):
    reader = ImageReader("/camera", unpack_pixels)

    assert reader.add(videos.message("compressed", HEADER, "h264", data)) == []
    assert reader.needs_keyframe


@pytest.mark.parametrize("kind", ["foxglove", "ffmpeg"])
def test_another_codec_is_named(kind):
    (image,) = ImageReader("/camera", unpack_pixels).add(videos.message(kind, HEADER, "vp9", b"1"))

    with pytest.raises(FrameError, match=r"/camera \(its video is neither H.264 nor H.265"):
        image.source()


def test_a_stream_with_intra_refresh_and_no_keyframes_recovers(tmp_path):
    stamps_ns = drive.stamps(30, rate_hz=10)
    records = encoded(stamps_ns=stamps_ns, options=":intra-refresh=1:ref=1")
    lost = "/cam_2/image_raw/compressed", stamps_ns[3, 2]

    frames = recorded.frames(tmp_path, [r for r in records if (r.topic, r.logged_ns) != lost])

    assert stamps_of(frames)[-5:] == stamps_ns[-5:].tolist()
