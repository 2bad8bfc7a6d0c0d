"""Shows how far a run is: as a bar on a terminal, and as a line now and then in a log."""

import logging
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from tqdm import tqdm

_STEPS_PER_LINE = 100
_log = logging.getLogger(__name__)


class Progress(Callback):
    def on_train_start(self, trainer: Trainer, _: LightningModule) -> None:
        done, disable = trainer.global_step, None if trainer.is_global_zero else True
        self._bar = tqdm(total=trainer.max_steps, initial=done, unit="step", disable=disable)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        step, metrics = trainer.global_step, trainer.callback_metrics
        state = f"loss {metrics['loss/total']:.2f}, IoU {metrics['iou']:.1f}"
        self._bar.set_postfix_str(state, refresh=False)
        self._bar.update()
        if self._bar.disable and trainer.is_global_zero and step % _STEPS_PER_LINE == 0:
            _log.info(f"Step {step} of {trainer.max_steps}: {state}")

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()
