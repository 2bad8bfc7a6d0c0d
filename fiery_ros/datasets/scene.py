"""What training and evaluation need of a dataset. It is opened for one `ModelConfig`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fiery_ros.camera import Frame
from fiery_ros.model.config import ModelConfig
from fiery_ros.preprocess.prepare import Views


class Depths(NamedTuple):
    """`[N, h, w]`, at the frustum's pixels."""

    depth_m: Tensor
    is_vehicle: Tensor


class Scene(Protocol):
    """Keyframes that lie one model step apart."""

    @property
    def keyframes(self) -> int: ...

    def frame(self, index: int) -> Frame: ...

    def views(self, index: int) -> tuple[Views, Depths | None]:
        """The frame as the network gets it, with its true depths if those are known."""

    def instances(self, present: int) -> NDArray[np.int32]:
        """`[1 + future steps, X, Y]` in the present ego frame: each vehicle's id, or 0."""


Scenes = Sequence[Scene]


def presents(keyframes: int, config: ModelConfig) -> range:
    """The keyframes that have a whole past and a whole future."""
    return range(config.frames - 1, keyframes - config.future_steps)
