"""int8's forecast knows only the ranges of real drives, so it is judged on one, by its vehicles."""

import logging

import torch
from torch import Tensor

from fiery_ros.engines.plan import Plan
from fiery_ros.errors import EngineError, FieryError
from fiery_ros.model.config import VEHICLE_ABOVE
from fiery_ros.model.stages import Stage

LEAST_OVERLAP, LEAST_VEHICLE_CELLS = 0.9, 50
MOST_SHIFT = 0.5  # Cells for offset and flow, and logits for centreness

_log = logging.getLogger(__name__)


class VehicleAccuracyCheck:
    def __init__(self, reference: Stage, plan: Plan) -> None:
        self._examples = plan.held_out
        self._expected = probability, _ = self._answers(reference)
        if (probability[:, 0] > VEHICLE_ABOVE).sum() < LEAST_VEHICLE_CELLS:
            raise FieryError(
                "The checkpoint finds too few vehicles in that bag to calibrate int8 on: "
                "give a drive in traffic."
            )

    def check(self, forecast: Stage) -> None:
        (ours, our_heads), (expected, heads) = self._answers(forecast), self._expected
        overlap = float(ours.minimum(expected).sum() / ours.maximum(expected).sum())
        shift = float((our_heads - heads)[expected > VEHICLE_ABOVE].abs().mean(0).max())
        finding = (
            f"vehicles overlap those of fp32 PyTorch by {overlap:.1%}, "
            f"and their centres and flow differ by {shift:.2f}"
        )
        if not (overlap >= LEAST_OVERLAP and shift <= MOST_SHIFT):
            raise EngineError(f"its {finding}; the limits are {LEAST_OVERLAP:.0%} and {MOST_SHIFT}")
        _log.info(f"At the {len(ours)} moments that were held out, int8's {finding}.")

    def _answers(self, forecast: Stage) -> tuple[Tensor, Tensor]:
        """Probabilities `[moments, steps, X, Y]`, and the other heads with their channels last."""
        maps = torch.cat([forecast(*example) for example in self._examples]).movedim(2, -1)
        return (maps[..., 1] - maps[..., 0]).sigmoid(), maps[..., 2:]
