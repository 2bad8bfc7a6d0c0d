"""Keeps a long run's memory at what it uses."""

import ctypes
from collections.abc import Callable
from time import monotonic

_INTERVAL_S = 0.5
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    """glibc reuses the gaps that freed tensors leave poorly, and sits on some 300 MB of them."""
    if _trim:
        _trim(0)


def releasing_regularly() -> Callable[[], None]:
    """To call after each frame. What is released costs page faults when it is needed again."""
    released_s = monotonic()

    def release_if_due() -> None:
        nonlocal released_s
        if monotonic() - released_s > _INTERVAL_S:
            release_freed_memory()
            released_s = monotonic()

    return release_if_due
