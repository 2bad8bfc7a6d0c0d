"""Predictions to this package's own messages, in `msg/`."""

import numpy as np

from fiery_ros.message_fields import Factory, Message, header, level_pose, point, vector
from fiery_ros.outputs.grids import map_info, row_major
from fiery_ros.postprocess.vehicle import Vehicle
from fiery_ros.prediction.result import Prediction


def whole(new: Factory, prediction: Prediction) -> Message:
    return new(
        "fiery_ros/Prediction",
        header=header(new, prediction.stamp_ns, prediction.odom_frame),
        info=map_info(new, prediction, prediction.grid.shape),
        step_s=prediction.step_s,
        steps=[_step(new, prediction, step) for step in range(len(prediction.probability))],
        vehicles=[_vehicle(new, vehicle) for vehicle in prediction.vehicles],
    )


def _step(new: Factory, prediction: Prediction, step: int) -> Message:
    has_flow = step < len(prediction.flow_mps)
    flow_x, flow_y = prediction.flow_mps[step] if has_flow else np.zeros((2, 0), np.float32)
    return new(
        "fiery_ros/PredictionStep",
        probability=row_major(prediction.probability[step]),
        instance_id=row_major(prediction.instance_ids[step]),
        flow_x_mps=row_major(flow_x),
        flow_y_mps=row_major(flow_y),
    )


def _vehicle(new: Factory, vehicle: Vehicle) -> Message:
    paths = [
        new("fiery_ros/VehiclePath", share=share, points=[point(new, xyz) for xyz in points_m])
        for share, points_m in vehicle.paths
    ]
    return new(
        "fiery_ros/Vehicle",
        id=vehicle.id,
        pose=level_pose(new, vehicle.position_m, vehicle.yaw_rad),
        length_m=vehicle.length_m,
        width_m=vehicle.width_m,
        velocity_mps=vector(new, vehicle.velocity_mps),
        paths=paths,
    )
