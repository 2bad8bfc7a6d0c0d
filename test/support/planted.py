"""An engine that sees one known vehicle, and the check that every output message has it right."""

import numpy as np
import pytest
import torch

from fiery_ros.engines import Engine
from fiery_ros.geometry import Axis, Grid
from fiery_ros.message_fields import stamp_ns_of
from fiery_ros.model.config import ModelConfig
from support import drive, outputs

# Not square, so that swapped axes show.
CONFIG = ModelConfig(
    resized_hw=(36, 64),
    image_hw=(32, 64),
    top_crop_px=4,
    grid=Grid(Axis(-24, 24, 0.5), Axis(-12, 12, 0.5)),
    probabilistic=False,
)
# Ahead and to the left; 4.5 by 2.5 m.
POSITION_M, VELOCITY_MPS, HALF_SIZE_M = np.array([10.0, 5.0]), np.array([4.0, 1.0]), (2.0, 1.0)


def engine():
    x_m, y_m = np.meshgrid(np.arange(-24, 24, 0.5), np.arange(-12, 12, 0.5), indexing="ij")
    maps = np.zeros((5, 7, *x_m.shape), np.float32)
    for step, heads in enumerate(maps):
        centre_m = POSITION_M + VELOCITY_MPS * 0.5 * step
        dx_m, dy_m = centre_m[0] - x_m, centre_m[1] - y_m
        heads[1] = np.where((abs(dx_m) <= HALF_SIZE_M[0]) & (abs(dy_m) <= HALF_SIZE_M[1]), 9, -9)
        heads[2] = 3 - dx_m**2 - dy_m**2
        heads[3:5] = dx_m / 0.5, dy_m / 0.5
        heads[5:7] = VELOCITY_MPS[:, None, None]  # Cells per step happen to equal m/s here.
    maps[-1, 5:7] = 1e3  # The last step's flow is untrained, and must not get out.
    stages = {
        "lift": lambda rgb, *calibration: torch.zeros(1, 64, *x_m.shape),
        "fuse": lambda motion, affines, *frames: frames[-1],
        "forecast": lambda state, latent: torch.from_numpy(maps)[None],
    }
    return Engine(CONFIG, stages, "planted", "fp32", torch.device("cpu"))


def assert_found(messages, stamp_ns):
    """`messages` holds one prediction, made on `drive` at `stamp_ns`."""
    ego = drive.odom_from_base(stamp_ns)
    heading = np.arctan2(ego[1, 0], ego[0, 0])
    turn = np.array([[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]])
    velocity_mps = turn @ VELOCITY_MPS
    path_m = [ego[:2, 3] + turn @ POSITION_M + velocity_mps * 0.5 * step for step in range(5)]

    def only(topic):
        (message,) = messages[topic]
        for part in getattr(message, "markers", [message]):
            assert (stamp_ns_of(part), part.header.frame_id) == (stamp_ns, "odom")
        return message

    def near(expected):
        return pytest.approx(np.array(expected), abs=1e-3, rel=0)

    def xy(points):
        return np.array([(point.x, point.y) for point in points])

    def centre_of(topic, value):
        grid = only(topic)
        values = outputs.cells(grid.data, grid.info)
        assert set(np.unique(values)) == {0, value}
        assert grid.info.origin.position.z == near(12.0)
        return outputs.centre_m(values > 0, grid.info)

    def marker(name):
        clear, found = only(f"/fiery/markers/{name}").markers
        assert (clear.action, found.action, found.id, found.color.a > 0) == (3, 0, 1, True)
        return found

    assert np.array([centre_of(topic, 100) for topic in outputs.STEP_TOPICS]) == near(path_m)
    assert centre_of("/fiery/swept", 100) == near(path_m[2])
    assert centre_of("/fiery/flow/speed", 8) == near(path_m[0])  # 4.12 m/s, in units of 0.5.

    costmap = only("/fiery/costmap").info
    assert outputs.yaw(costmap.origin) == 0
    assert outputs.place(costmap.origin, [0, 0]) % 0.5 == near([0, 0])
    lethal = outputs.cells(only("/fiery/costmap").data, costmap) == 100
    assert outputs.centre_m(lethal, costmap) == pytest.approx(path_m[2], abs=0.1, rel=0)

    box = marker("instances")
    assert outputs.place(box.pose, [0, 0]) == near(path_m[0])
    assert outputs.place(box.pose, [1, 0]) == near(path_m[0] + turn[:, 0])
    assert np.array([box.scale.x, box.scale.y]) == near([4.5, 2.5])
    label = marker("labels")
    assert label.text == "1\n4.1 m/s"
    assert outputs.place(label.pose, [0, 0]) == near(path_m[0])
    _, *futures = only("/fiery/markers/futures").markers
    assert xy(future.pose.position for future in futures) == near(path_m[1:])
    assert (np.diff([future.color.a for future in futures]) < 0).all()
    assert xy(marker("flow").points) == near([path_m[0], path_m[0] + velocity_mps])
    assert xy(marker("trajectories").points) == near(path_m)

    whole = only("/fiery/prediction")
    assert whole.step_s == 0.5
    for step, expected_m in zip(whole.steps, path_m, strict=True):
        mask = outputs.cells(step.instance_id, whole.info) == 1
        assert outputs.centre_m(mask, whole.info) == near(expected_m)
        assert ((outputs.cells(step.probability, whole.info) > 0.5) == mask).all()
        if step is whole.steps[-1]:
            assert len(step.flow_x_mps) == len(step.flow_y_mps) == 0
            continue
        for flow, speed_mps in zip([step.flow_x_mps, step.flow_y_mps], VELOCITY_MPS, strict=True):
            assert outputs.cells(flow, whole.info) == near(mask * speed_mps)
    (vehicle,) = whole.vehicles
    assert outputs.place(vehicle.pose, [1, 0]) == near(path_m[0] + turn[:, 0])
    assert np.array([vehicle.id, vehicle.length_m, vehicle.width_m]) == near([1, 4.5, 2.5])
    assert xy([vehicle.velocity_mps]) == near([velocity_mps])
    assert xy(vehicle.paths[0].points) == near(path_m)
