"""What the frozen half of a network makes of some drives, kept so that a step costs little."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.datasets.labels import Ids, centroids
from fiery_ros.datasets.manoeuvres import standing_ids, turning_ids
from fiery_ros.datasets.scene import Scene, presents
from fiery_ros.engines import Engine
from fiery_ros.prediction.motion import motions

_PLAIN_WINDOWS = 8  # Of each drive, beside all its windows with a turn


class Window(NamedTuple):
    state: Tensor  # [C, X, Y]
    present: Tensor  # The distribution, [2, L]
    instances: Ids
    # The middle cell of each path
    moving: list[NDArray[np.float64]]
    turning: list[NDArray[np.float64]]

    def around(self, middle: NDArray[np.float64], side: int) -> "Window":
        x, y = (middle - side / 2).clip(0, np.subtract(self.state.shape[1:], side)).astype(int)
        cells = np.s_[:, x : x + side, y : y + side]
        return self._replace(state=self.state[cells], instances=self.instances[cells])


def windows_of(engine: Engine, scene: Scene, rng: np.random.Generator) -> Iterator[Window]:
    @cache
    def lifted(index: int) -> Tensor:
        views, _ = scene.views(index)
        return engine.lift(views.rgb, views.intrinsics, views.ego_from_camera)

    indices = presents(scene.keyframes, engine.config)
    plain = indices[rng.integers(max(len(indices) - _PLAIN_WINDOWS, 0) + 1) :][:_PLAIN_WINDOWS]
    for present in indices:
        instances = scene.instances(present)
        if not (turning := turning_ids(instances)) and present not in plain:
            continue
        past = range(present + 1 - engine.config.frames, present + 1)
        state = engine.fuse([*map(lifted, past)], motions(map(scene.frame, past)))
        middles, standing = centroids(instances[len(instances) // 2]), standing_ids(instances)
        yield Window(
            state[0].bfloat16(),
            engine.stages["present"](state)[0],
            instances,
            moving=[cell for vehicle, cell in middles.items() if vehicle not in standing],
            turning=[cell for vehicle, cell in middles.items() if vehicle in turning],
        )
