"""What became of one camera's images, and what is wrong with it."""

from collections import deque
from dataclasses import dataclass, field

# Above the 0.6 s that may lie between nuScenes' keyframes.
SILENCE_S = 0.7
_QUIET_S = 0.25
SHOWN_S = 2.0  # How long a passing fault stays in the report
NEVER_S = float("-inf")
_LOSS_WINDOW, _TOLERATED_LOSS = 30, 0.15


@dataclass
class CameraHealth:
    images: int = 0
    matched: int = 0
    lost: int = 0
    unreadable: int = 0
    frames_without: int = 0
    heard_s: float = NEVER_S
    is_left_out: bool = False  # Of the newest frame
    suspicion: str = ""  # Why that may be
    last_suspicion: str = ""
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

    def fault(self, topic: str, now_s: float) -> str:
        """Why its view is missing from the predictions; empty if it is not."""
        quiet_s = now_s - self.heard_s
        if quiet_s > SILENCE_S or (self.is_left_out and quiet_s > _QUIET_S and not self.suspicion):
            return f"{topic} is silent: start its driver, or leave it out of the setting cameras."
        if self.is_left_out:
            astray = f"{topic} is out of step with the others: synchronise it, and check its link."
            return self.suspicion or astray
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
