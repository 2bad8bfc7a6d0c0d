"""Streams scenes through the deployed predictor, and scores it beside the baselines."""

import numpy as np
from tqdm import tqdm

from fiery_ros.datasets.scene import Scenes, presents
from fiery_ros.evaluation.baselines import FORECASTS
from fiery_ros.evaluation.metrics import Forecast, Scores
from fiery_ros.prediction.predictor import Predictor
from fiery_ros.prediction.prepare import refuse

Report = dict[str, dict[str, float | None]]

_COLUMNS = {
    "iou": "IoU",
    "vpq": "VPQ",
    "iou_near": "IoU 30 m",
    "vpq_near": "VPQ 30 m",
    "ade_m": "ADE m",
    "fde_m": "FDE m",
}


def evaluate(predictor: Predictor, scenes: Scenes) -> Report:
    """A window without a prediction, as after a jump of the pose, counts as all missed."""
    predictor.on_unreadable = refuse  # A score must not depend on a damaged file.
    scores = {name: Scores(predictor.config.grid) for name in FORECASTS}
    for scene in tqdm(scenes, unit="scene", disable=None, leave=False):
        predictor.reset()
        windows = presents(scene.keyframes, predictor.config)
        for index in range(windows.stop):
            prediction = predictor.predict(scene.frame(index))
            if index in windows:
                true = scene.instances(index)
                nothing = Forecast(np.zeros_like(true, bool), np.zeros_like(true))
                for name, forecast in FORECASTS.items():
                    scores[name].add(forecast(prediction) if prediction else nothing, true)
    return {name: score.report() for name, score in scores.items()}


def table(report: Report) -> str:
    rows = [["", *_COLUMNS.values()]]
    for name, scores in report.items():
        cells = ((scores[key], 2 if key.endswith("_m") else 1) for key in _COLUMNS)
        rows.append([name, *("-" if v is None else f"{v:.{digits}f}" for v, digits in cells)])
    width = max(map(len, report))
    return "\n".join(name.ljust(width) + "".join(c.rjust(10) for c in row) for name, *row in rows)
