"""The model's forecast, and two simpler ones from its own present."""

from collections.abc import Callable

import numpy as np

from fiery_ros.evaluation.metrics import Forecast
from fiery_ros.model.config import VEHICLE_ABOVE
from fiery_ros.prediction.result import Prediction


def model(prediction: Prediction) -> Forecast:
    return Forecast(prediction.probability > VEHICLE_ABOVE, prediction.instance_ids)


def static(prediction: Prediction) -> Forecast:
    """Nothing moves."""
    return Forecast(*(np.broadcast_to(maps[0], maps.shape) for maps in model(prediction)))


def constant_velocity(prediction: Prediction) -> Forecast:
    """Each vehicle keeps the velocity that the model gives it now."""
    is_vehicle, ids = model(prediction)
    moved = np.zeros_like(ids)
    cells_per_mps = prediction.step_s / prediction.grid.resolution_m
    for vehicle in prediction.vehicles:
        ego_mps = np.nan_to_num(vehicle.velocity_mps) @ prediction.odom_from_ego[:3, :2]
        cells = np.argwhere(ids[0] == vehicle.id)
        for step, step_ids in enumerate(moved):
            there = cells + np.rint(step * cells_per_mps * ego_mps).astype(int)
            x, y = there[((there >= 0) & (there < step_ids.shape)).all(1)].T
            step_ids[x, y] = vehicle.id
    return Forecast((moved > 0) | (is_vehicle[0] & (ids[0] == 0)), moved)


FORECASTS: dict[str, Callable[[Prediction], Forecast]] = {
    forecast.__name__: forecast for forecast in (model, static, constant_velocity)
}
