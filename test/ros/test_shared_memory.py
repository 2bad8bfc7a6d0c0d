"""The Fast DDS profile for large images, and when the launch file gives it."""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from fiery_ros.node.shared_memory import PROFILE_VARIABLE, large_segment_variables

HERE = Path(__file__).parent
PROFILE = HERE.parents[1] / "config/fastdds_large_images.xml"


def texts(profile, tag):
    return [element.text for element in ElementTree.parse(profile).iterfind(f".//{{*}}{tag}")]


def test_the_profile_leaves_the_network_to_ros():
    """ROS 2 confines DDS by replacing the built-in transports, and keeps a profile's own."""
    assert texts(PROFILE, "type") == ["SHM"]
    assert texts(PROFILE, "useBuiltinTransports") == texts(PROFILE, "builtinTransports") == []


@pytest.mark.ros
@pytest.mark.skipif(
    not Path("/dev/shm").is_dir() or shutil.disk_usage("/dev/shm").free < 2**27,
    reason="/dev/shm has no room for the images",
)
def test_a_burst_of_large_images_arrives_whole_with_dds_confined(start, tmp_path):
    profile = large_segment_variables(PROFILE, tmp_path, {})[PROFILE_VARIABLE]
    start("env", f"{PROFILE_VARIABLE}={profile}", sys.executable, HERE / "burst.py", "send", 30)

    counter = start(sys.executable, HERE / "burst.py", "count", 30)

    assert counter.wait() == 0
    assert "12 of 12 images" in counter.log


@pytest.mark.parametrize("name", [PROFILE_VARIABLE, "FASTDDS_BUILTIN_TRANSPORTS"])
def test_a_users_own_transports_stay(tmp_path, name):
    assert large_segment_variables(PROFILE, tmp_path, {name: "mine"}) == {}


def test_a_users_profile_in_the_working_folder_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("DEFAULT_FASTRTPS_PROFILES.xml").touch()

    assert large_segment_variables(PROFILE, tmp_path, {}) == {}


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="There is no /dev/shm")
@pytest.mark.parametrize(("free_mb", "segment_mb"), [(64, 16), (8000, 128)])
def test_the_segment_fits_a_container(tmp_path, monkeypatch, free_mb, segment_mb):
    usage = shutil.disk_usage(tmp_path)._replace(free=free_mb << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)

    profile = large_segment_variables(PROFILE, tmp_path, {})[PROFILE_VARIABLE]

    assert texts(profile, "segment_size") == [str(segment_mb << 20)]
