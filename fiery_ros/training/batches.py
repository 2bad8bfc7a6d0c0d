"""The batch of each training step, as a function of the seed, the process and the step.

Training streams, as the node does: each place in a batch follows one scene for a run of windows,
so a step encodes only its newest frames, and the module remembers the others. Several such
streams take turns, so that one step's scenes are not the next one's.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, Sampler, default_collate

from fiery_ros.datasets.labels import head_targets
from fiery_ros.datasets.scene import Scene, Scenes, presents
from fiery_ros.errors import FieryError
from fiery_ros.model.config import ModelConfig
from fiery_ros.model.warp import past_from_present
from fiery_ros.prediction.motion import motions
from fiery_ros.training.recipe import Recipe

STREAMS = 4
_RUN_WINDOWS = 12

Batch = dict[str, Tensor]


class Batches(Dataset[Batch | FieryError]):
    def __init__(
        self, scenes: Scenes, config: ModelConfig, recipe: Recipe, rank: int, first_step: int
    ) -> None:
        """At `first_step`, nothing is remembered."""
        self._scenes, self._config, self._recipe, self._rank = scenes, config, recipe, rank
        self._runs: dict[int, tuple[int, list[tuple[Scene, range]]]] = {}
        self._first_step = first_step

    def __getitem__(self, step: int) -> Batch | FieryError:
        turn, stream = divmod(step, STREAMS)
        run, window = divmod(turn, _RUN_WINDOWS)
        if stream not in self._runs or self._runs[stream][0] != run:
            self._runs[stream] = run, self._draw(stream, run)
        places = self._runs[stream][1]
        # A scene that is shorter than a run starts over.
        restarts = any(window % len(windows) == 0 for _, windows in places)
        frames = self._config.frames if restarts or step < self._first_step + STREAMS else 1
        try:
            samples = [self._sample(scene, at[window % len(at)], frames) for scene, at in places]
        except FieryError as error:
            return error  # A worker would bury its message under a traceback.
        batch: Batch = default_collate(samples)
        return batch

    def _draw(self, stream: int, run: int) -> list[tuple[Scene, range]]:
        """A scene and its run of presents, for each place in the batch."""
        rng = np.random.default_rng([self._recipe.seed, self._rank, stream, run])
        picks = rng.integers(len(self._scenes), size=self._recipe.batch_size).tolist()
        drawn = []
        for scene in map(self._scenes.__getitem__, picks):
            windows = presents(scene.keyframes, self._config)
            # Drawn past both ends and moved back in, or a scene's ends would hardly be seen.
            first = int(rng.integers(-(_RUN_WINDOWS // 2), len(windows) - _RUN_WINDOWS // 2))
            first = max(min(first, len(windows) - _RUN_WINDOWS), 0)
            drawn.append((scene, windows[first : first + _RUN_WINDOWS]))
        return drawn

    def _sample(self, scene: Scene, present: int, frames: int) -> dict[str, Any]:
        config = self._config
        views, depths = zip(
            *(scene.views(present - age) for age in range(frames)[::-1]), strict=True
        )
        next_from_this = motions(scene.frame(present - age) for age in range(config.frames)[::-1])
        return (depths[-1]._asdict() if depths[-1] else {}) | {
            "rgb": torch.stack([view.rgb.permute(0, 2, 3, 1) for view in views]),
            "intrinsics": np.array([view.intrinsics for view in views], np.float32),
            "ego_from_camera": np.array([view.ego_from_camera for view in views], np.float32),
            "next_from_this": next_from_this.astype(np.float32),
            "affines": past_from_present(next_from_this, config.grid),
            "targets": head_targets(scene.instances(present)),
        }


class Steps(Sampler[int]):
    """Has no length, or Lightning would count the steps before a resume against it."""

    def __init__(self, first: int) -> None:
        self._first = first

    def __iter__(self) -> Iterator[int]:
        return count(self._first)
