"""Finds how far the base frame lies above the ground."""

import logging
from collections.abc import Callable

from fiery_ros.geometry import Pose

_log = logging.getLogger(__name__)


class Ground:
    """From the setting, else from `base_footprint`, else the base frame is taken to lie on it."""

    def __init__(self, given_m: float, lookup: Callable[[str, str, int], Pose]) -> None:
        self._given_m, self._lookup = given_m, lookup
        self._found_m: dict[str, float] = {}  # Once for each base, or the views would never settle.
        self.description = ""

    def base_height_m(self, base: str, stamp_ns: int) -> float:
        height_m, description = self._choose(base, stamp_ns)
        if description != self.description:
            self.description = description
            _log.info(f"The ground is {description}")
        return height_m

    def _choose(self, base: str, stamp_ns: int) -> tuple[float, str]:
        if self._given_m >= 0:
            return self._given_m, f"{self._given_m:.2f} m below {base}, as base_height_m says."
        footprint = "".join(base.rpartition("/")[:2]) + "base_footprint"  # With the base's prefix
        cure = "If not, set base_height_m."
        if base not in self._found_m:
            try:
                self._found_m[base] = float(self._lookup(footprint, base, stamp_ns)[2, 3])
            except LookupError:
                return 0, f"taken to lie at {base}. {cure}"
        height_m = self._found_m[base]
        return height_m, f"at {footprint}, {height_m:.2f} m below {base}. {cure}"
