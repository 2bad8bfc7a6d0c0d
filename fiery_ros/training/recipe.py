"""What a training run learns, and how it is carried out."""

from dataclasses import dataclass

from fiery_ros.datasets import Source

# The losses' variances have several units to go, which takes the weights' rate a whole run.
BALANCE_LEARNING_RATE = 0.02
MUON_WEIGHT_DECAY = 0.05
GRADIENT_NORM = 5.0
_WARM_UP_STEPS = 100
_DECAY_SHARE = 0.4
_SETTLED_SHARE = 0.12


@dataclass(frozen=True)
class Recipe:
    source: Source
    model: str = "full"
    checkpoint: str | None = None
    backbone_weights: str = "imagenet"
    steps: int = 80_000
    batch_size: int = 3
    optimizer: str = "adam"
    learning_rate: float = 3e-4
    seed: int = 0

    def learning_rate_share(self, step: int) -> float:
        """Flat between warm-up and decay, so that a run can be made longer while it is there."""
        left = (self.steps - step) / (_DECAY_SHARE * self.steps)
        return min((step + 1) / _WARM_UP_STEPS, 1, left)

    def norms_are_settled(self, step: int) -> bool:
        """The last steps use the running statistics, as inference will."""
        return step >= (1 - _SETTLED_SHARE) * self.steps


@dataclass(frozen=True)
class Machine:
    """These may change from one start to the next."""

    precision: str = "auto"
    devices: int = 1
    nodes: int = 1
    workers: int = 1
    save_every: int = 200
