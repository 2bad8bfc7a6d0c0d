"""What became of one camera's images, and what is wrong with it."""

from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise

# Above the 0.6 s that may lie between nuScenes' keyframes.
SILENCE_S = 0.7
START_S = 10.0  # For a driver that starts beside the node
SHOWN_S = 2.0  # How long a passing fault stays in the report
NEVER_S = float("-inf")
_LOSS_WINDOW, _TOLERATED_LOSS = 30, 0.15


@dataclass
class CameraHealth:
    watched_s: float
    images: int = 0
    matched: int = 0
    lost: int = 0
    unreadable: int = 0
    frames_without: int = 0
    heard_s: deque[float] = field(default_factory=lambda: deque(maxlen=4))
    is_left_out: bool = False  # Of the newest frame
    is_late: bool = False
    problem: str = ""  # Since it was last in a frame
    last_problem: str = ""
    read_error: str = ""
    read_error_s: float = NEVER_S
    recently_lost: deque[int] = field(default_factory=lambda: deque(maxlen=_LOSS_WINDOW))

    @property
    def counts(self) -> dict[str, int]:
        return {
            "images": self.images,
            "unmatched": self.images - self.matched,
            "lost": self.lost,
            "unreadable": self.unreadable,
            "frames_without": self.frames_without,
        }

    def fault(self, topic: str, now_s: float, has_frames: bool) -> str:
        """Why its view is missing from the predictions; empty if it is not, or only by a loss."""
        interval_s = min((b - a for a, b in pairwise(self.heard_s)), default=0)
        quiet_s = now_s - max(self.heard_s, default=self.watched_s)
        limit_s = max(SILENCE_S, 1.5 * interval_s) if self.heard_s else START_S
        if quiet_s > limit_s or (self.is_late and not self.problem):
            return f"{topic} is silent: start its driver, or leave it out of the setting cameras."
        if self.problem and (self.is_left_out or not has_frames):
            return self.problem
        return self.read_error if now_s - self.read_error_s <= SHOWN_S else ""

    def loss(self, topic: str) -> str:
        """A warning, if images are missing again and again."""
        lost = sum(self.recently_lost)
        share = lost / max(lost + len(self.recently_lost), 1)
        if share <= _TOLERATED_LOSS or sum(map(bool, self.recently_lost)) < 3:
            return ""
        return (
            f"{topic} has lost {share:.0%} of its recent images: publish it reliably or "
            "compressed, or give its publisher config/fastdds_large_images.xml."
        )
