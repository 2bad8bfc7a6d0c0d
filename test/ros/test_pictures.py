"""The node's pictures for RViz, and its signal that it is ready."""

import sys
from pathlib import Path

import numpy as np
import pytest

from fiery_ros.node import READY
from support import drive, recorded

pytestmark = pytest.mark.ros
HERE = Path(__file__).parent
_WITHOUT_DRAWING = """
import runpy, sys
from fiery_ros.node import view
view.cameras = view.health_strip = lambda *_: print("A picture was drawn.", flush=True)
runpy.run_path(sys.argv.pop(1))
"""


def test_a_viewer_gets_the_cameras_with_the_vehicle_and_the_health(start, exchange, tmp_path):
    stamps_ns = drive.stamps(5)
    records = recorded.records(stamps_ns)
    node = start(sys.executable, HERE / "planted_node.py", 0)
    node.wait_for(READY)
    viewer = start(sys.executable, HERE / "viewer.py", tmp_path)
    viewer.wait_for("ready")
    viewer.wait_for("health_")

    exchange("--play", recorded.write_bag(tmp_path / "bag", records), "--until-ns", stamps_ns.max())

    viewer.wait_for(f"cameras_{stamps_ns.max()} rgb8")
    # Not always the first frame's: the second one can overtake it.
    bare, *_, drawn = map(np.load, sorted(tmp_path.glob("cameras_*")))
    tiles = drawn.reshape(2, 182, 3, 320, 3)
    assert (tiles.std(axis=(1, 3, 4)) > 30).all()
    first_vehicle = 63, 119, 255
    assert [(picture == first_vehicle).all(-1).sum() > 20 for picture in (bare, drawn)] == [0, 1]
    is_green = [np.load(p)[0, 0].argmax() == 1 for p in sorted(tmp_path.glob("health_*"))]
    assert (is_green[0], any(is_green), is_green[-1]) == (False, True, False)
    assert "/fiery/view" not in node.log  # They are not taken for cameras.


def test_no_picture_is_drawn_without_a_subscriber(start, exchange, tmp_path):
    stamps_ns = drive.stamps(3)
    bag = recorded.write_bag(tmp_path / "bag", recorded.records(stamps_ns))
    node = start(sys.executable, "-c", _WITHOUT_DRAWING, HERE / "planted_node.py", 0)
    node.wait_for(READY)

    exchange("--play", bag, "--until-ns", stamps_ns.max())

    assert "A picture was drawn." not in node.log
    start(sys.executable, HERE / "viewer.py", tmp_path)
    node.wait_for("A picture was drawn.")
