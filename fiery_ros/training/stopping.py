"""Makes Ctrl-C and SIGTERM end a run as they end every other command."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lightning.pytorch import Callback, Trainer


class TermAsInterrupt(Callback):
    """Lightning's handler of SIGTERM talks to the other processes in mid-step, and hangs."""

    def on_train_start(self, *_: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)


def end_quietly(_: int) -> None:
    """For a loading process. One that a signal kills makes the trainer print a traceback."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))


@contextmanager
def interruptible(trainer: Trainer) -> Iterator[None]:
    try:
        yield
    except SystemExit:  # What Lightning makes of an interrupt
        if trainer.interrupted:
            raise KeyboardInterrupt from None
        raise
