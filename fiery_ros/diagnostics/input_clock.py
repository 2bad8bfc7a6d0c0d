"""The time that the inputs run on, for judging whether one of them has stopped."""

from collections.abc import Callable
from threading import Lock

from fiery_ros.diagnostics.camera_health import NEVER_S, SILENCE_S


class InputClock:
    """Follows simulated time, but never goes back. `simulated_s` is 0 until that time starts."""

    def __init__(self, wall_s: Callable[[], float], simulated_s: Callable[[], float]) -> None:
        self._wall_s, self._simulated_s, self._lock = wall_s, simulated_s, Lock()
        self._elapsed_s = self._last_s = 0.0
        self._moved_s = NEVER_S  # On the wall

    def now_s(self) -> float:
        with self._lock:
            last_s, self._last_s = self._last_s, self._simulated_s()
            if last_s and self._last_s != last_s:
                self._elapsed_s += max(self._last_s - last_s, 0)
                self._moved_s = self._wall_s()
            return self._elapsed_s

    @property
    def has_started(self) -> bool:
        return self._moved_s > NEVER_S

    def standstill(self) -> str:
        """Why no input is due; empty while simulated time runs."""
        self.now_s()
        if not self.has_started:
            return "Simulated time has not started: play a bag with --clock, or unset use_sim_time."
        if self._wall_s() - self._moved_s > SILENCE_S:
            return "Simulated time stands still: the bag or the simulator is paused or has ended."
        return ""
