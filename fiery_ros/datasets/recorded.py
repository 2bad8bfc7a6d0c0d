"""The tables' scenes as labelled scenes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from fiery_ros.camera import Exposure, Frame, Rgb
from fiery_ros.datasets.labels import Ids, resampled_instances
from fiery_ros.datasets.scene import presents
from fiery_ros.datasets.tables import Keyframe
from fiery_ros.errors import FieryError
from fiery_ros.geometry import NS_PER_S
from fiery_ros.model.config import ModelConfig
from fiery_ros.prediction.history import STEP_TOLERANCE
from fiery_ros.preprocess.fitting import fit
from fiery_ros.preprocess.pixels import decoded, pinhole_image
from fiery_ros.preprocess.prepare import Views


class RecordedScene:
    def __init__(self, keyframes: Sequence[Keyframe], config: ModelConfig) -> None:
        self._keyframes, self._config, self.keyframes = keyframes, config, len(keyframes)

    def frame(self, index: int) -> Frame:
        pictures = self._keyframes[index].pictures
        return Frame([Exposure(*picture[:3], partial(_read, picture.path)) for picture in pictures])

    def views(self, index: int) -> tuple[Views, None]:
        fitted = []
        for camera, *_, path in self._keyframes[index].pictures:
            pinhole = pinhole_image(str(path), camera.calibration, path.read_bytes())
            fitted.append([fit(*pinhole, self._config)])
        return Views.of(self.frame(index), fitted), None

    def instances(self, present: int) -> Ids:
        indices = range(present, present + 1 + self._config.future_steps)
        steps = [(self._keyframes[i].boxes, self.frame(i).odom_from_base) for i in indices]
        return resampled_instances(steps, self._config.grid)


def at_model_step(
    scenes: Mapping[str, Sequence[Keyframe]], config: ModelConfig
) -> list[RecordedScene]:
    """Where a step spans n keyframes, a scene gives n. Those without a window are left out."""
    runs = [run for name, keyframes in scenes.items() for run in _runs(name, keyframes, config)]
    return [RecordedScene(run, config) for run in runs if presents(len(run), config)]


def _runs(
    name: str, keyframes: Sequence[Keyframe], config: ModelConfig
) -> Iterator[Sequence[Keyframe]]:
    """Keyframes one step apart. A gap ends a run, because labels across it would be mistimed."""
    if len(keyframes) < 2 or config.frames + config.future_steps == 1:
        yield keyframes
        return
    elapsed_ns = np.array([keyframe.stamp_ns for keyframe in keyframes]) - keyframes[0].stamp_ns
    steps = elapsed_ns / (config.step_s * NS_PER_S)
    usual = float(np.median(np.diff(steps)))
    stride = max(round(1 / max(usual, 1e-3)), 1)
    if abs(stride * usual - 1) > STEP_TOLERANCE / 2:
        raise FieryError(
            f"The keyframes of {name} lie {usual * config.step_s:.2g} s apart, which does not "
            f"divide the model's step of {config.step_s:g} s: use a checkpoint or model for them."
        )
    for first in range(stride):
        gaps = np.flatnonzero(np.abs(np.diff(steps[first::stride]) - 1) > STEP_TOLERANCE) + 1
        yield from (keyframes[first::stride][a:b] for a, b in pairwise([0, *gaps.tolist(), None]))


def _read(path: Path) -> Rgb:
    return decoded(str(path), path.read_bytes())
