"""Reads output bags as a consumer would: from the messages' own conventions alone."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from fiery_ros.bags.reader import open_bag
from fiery_ros.message_fields import stamp_ns_of

NUSCENES = Path(__file__).parents[3] / "shared" / "nuscenes"
needs_nuscenes = pytest.mark.skipif(
    not NUSCENES.is_dir(), reason="nuScenes' licence keeps ../shared/nuscenes out of the project"
)
STEP_TOPICS = ["/fiery/occupancy", *(f"/fiery/future/step_{step}" for step in range(1, 5))]


def read(path):
    messages = defaultdict(list)
    with open_bag(path) as bag:
        for topic, _, message in bag.messages(bag.types):
            messages[topic].append(message)
    return dict(messages)


def cells(data, info):
    """`[x, y]`."""
    return np.reshape(data, (info.height, info.width)).T


def percent(messages):
    """`[prediction, step, x, y]`."""
    steps = [[cells(grid.data, grid.info) for grid in messages[topic]] for topic in STEP_TOPICS]
    return np.array(steps, int).swapaxes(0, 1)


def yaw(pose):
    assert (pose.orientation.x, pose.orientation.y) == (0, 0)
    return 2 * np.arctan2(pose.orientation.z, pose.orientation.w)


def place(pose, xy):
    cos, sin = np.cos(yaw(pose)), np.sin(yaw(pose))
    return np.array([[cos, -sin], [sin, cos]]) @ xy + np.array([pose.position.x, pose.position.y])


def centre_m(mask, info):
    return place(info.origin, (np.argwhere(mask).mean(0) + 0.5) * info.resolution)


def assert_matches_scene_0103(messages, limit):
    expected = np.load(NUSCENES / "scene-0103_expected.npz")
    corner = expected["odom_from_ego"] @ [-50.25, -50.25, 0, 1]
    for topic in STEP_TOPICS:
        (grid,) = messages[topic]
        assert (stamp_ns_of(grid), grid.header.frame_id) == (expected["stamp_ns"], "odom")
        assert place(grid.info.origin, [0, 0]) == pytest.approx(corner[:2], abs=1e-4)
        ego_m = place(grid.info.origin, [50.25, 50.25])
        assert ego_m == pytest.approx(expected["odom_from_ego"][:2, 3], abs=1e-4)
    assert np.abs(percent(messages)[0] - expected["percent"]).mean() <= limit
