"""Holds the network's speeds to how far its vehicles really get from one prediction to the next.

Its flow leans toward the speeds of its training, the more so at another spacing of its frames.
"""

import numpy as np
from numpy.typing import NDArray

_MOVING_MPS = 2.0
# In metres of all vehicles' driving: how much the flow is trusted at first, and what is remembered.
_PRIOR_M, _MEMORY_M = 10.0, 300.0
_LIMITS = 0.7, 1.4


class SpeedScale:
    """One factor for all vehicles, so that it is steady and also serves a new track."""

    def __init__(self) -> None:
        self._flowed_m = self._moved_m = _PRIOR_M

    @property
    def factor(self) -> float:
        return float(np.clip(self._moved_m / self._flowed_m, *_LIMITS))

    def learn(
        self,
        flow_mps: NDArray[np.complex128],
        elapsed_s: NDArray[np.float64],
        moved_m: NDArray[np.complex128],
    ) -> None:
        """For each track that was found again. Vectors in the plane are complex numbers."""
        moves = np.abs(flow_mps) > _MOVING_MPS
        flowed_m = float(np.abs(flow_mps * elapsed_s)[moves].sum())
        along_m = (moved_m * flow_mps.conj()).real[moves] / np.abs(flow_mps[moves])
        kept = np.exp(-flowed_m / _MEMORY_M)
        self._flowed_m = kept * self._flowed_m + flowed_m
        self._moved_m = kept * self._moved_m + float(along_m.sum())
