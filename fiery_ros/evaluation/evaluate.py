"""Streams scenes through the deployed predictor, and scores it beside the baselines."""

import numpy as np
from tqdm import tqdm

from fiery_ros.datasets.scene import Scenes, presents
from fiery_ros.evaluation.baselines import FORECASTS
from fiery_ros.evaluation.futures import FutureScores
from fiery_ros.evaluation.metrics import Forecast, Scores
from fiery_ros.evaluation.tracking import TrackScores
from fiery_ros.prediction.predictor import Predictor
from fiery_ros.preprocess.prepare import refuse

Report = dict[str, dict[str, float | None]]

_COLUMNS = {
    "iou": "IoU",
    "vpq": "VPQ",
    "iou_near": "IoU 30 m",
    "vpq_near": "VPQ 30 m",
    "ade_m": "ADE m",
    "fde_m": "FDE m",
}
# Only the model has several futures, and tracks.
_LINES = {
    "min_ade_m": "minADE, m",
    "min_fde_m": "minFDE, m",
    "min_fde_turning_m": "minFDE of turning vehicles, m",
    "ged": "Generalised energy distance",
    "ended_early": "Paths that end early, %",
    "probability_gap": "Worst gap of a cell's probability",
    "share_gap": "Worst gap of a path's share",
    "id_switches": "Id switches in 100 vehicle-frames",
    "standing_mps": "Median speed of standing vehicles, m/s",
    "speed_bias": "Mean error of moving vehicles' speeds, %",
    "below_half_speed": "Moving vehicles below half their speed, %",
}


def evaluate(predictor: Predictor, scenes: Scenes) -> Report:
    """A window without a prediction, as after a jump of the pose, counts as all missed."""
    predictor.on_unreadable = refuse  # A score must not depend on a damaged file.
    scores = {name: Scores(predictor.config.grid) for name in FORECASTS}
    futures, tracks = FutureScores(), TrackScores()
    for scene in tqdm(scenes, unit="scene", disable=None, leave=False):
        predictor.reset()
        tracks.new_scene()
        windows = presents(scene.keyframes, predictor.config)
        for index in range(windows.stop):
            prediction = predictor.predict(scene.frame(index))
            if index in windows:
                true = scene.instances(index)
                nothing = Forecast(np.zeros_like(true, bool), np.zeros_like(true))
                for name, forecast in FORECASTS.items():
                    scores[name].add(forecast(prediction) if prediction else nothing, true)
                if prediction:
                    futures.add(prediction, true)
                    tracks.add(prediction, true)
    report = {name: score.report() for name, score in scores.items()}
    report["model"] |= futures.report() | tracks.report()
    return report


def table(report: Report) -> str:
    rows = [["", *_COLUMNS.values()]]
    for name, scores in report.items():
        cells = ((scores[key], 2 if key.endswith("_m") else 1) for key in _COLUMNS)
        rows.append([name, *("-" if v is None else f"{v:.{digits}f}" for v, digits in cells)])
    width = max(map(len, report))
    return "\n".join(name.ljust(width) + "".join(c.rjust(10) for c in row) for name, *row in rows)


def model_lines(report: Report) -> str:
    scores, width = report["model"], max(map(len, _LINES.values()))
    known = (key for key in _LINES if scores[key] is not None)
    return "\n".join(f"{_LINES[key]:{width}}{scores[key]:8.2f}" for key in known)
