"""Whether what is given a probability comes true that often."""

import numpy as np
from numpy.typing import ArrayLike

_BINS = 5
_LEAST_CASES = 100  # Fewer give a frequency that is off by 0.05 through chance alone.


class Reliability:
    def __init__(self) -> None:
        self._totals = np.zeros((3, _BINS))  # Cases, their probabilities, and those that came true

    def add(self, probability: ArrayLike, came_true: ArrayLike) -> None:
        stated = np.ravel(probability)
        bins = (stated * _BINS).astype(int).clip(0, _BINS - 1)
        for total, weights in zip(self._totals, (None, stated, np.ravel(came_true)), strict=True):
            total += np.bincount(bins, weights, _BINS)

    @property
    def worst_gap(self) -> float | None:
        """Between the mean probability and the true frequency, in any fifth of the range."""
        cases, stated, true = self._totals[:, self._totals[0] >= _LEAST_CASES]
        return float(np.max(np.abs(stated - true) / cases)) if len(cases) else None
