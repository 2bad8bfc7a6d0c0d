"""Keeps a long run's memory at what it uses."""

import ctypes
import mmap
from collections.abc import Callable
from math import inf
from pathlib import Path
from time import monotonic

_SLACK_BYTES = 64 << 20
_INTERVAL_S, _GROWN_INTERVAL_S = 10, 0.5
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    """glibc reuses the gaps that freed tensors leave poorly, and sits on some 300 MB of them."""
    if _trim:
        _trim(0)


def releasing_regularly() -> Callable[[], None]:
    """To call after each prediction. What is released costs page faults when it is needed again.

    So that is rare while the process is near the least that it has been seen to do with.
    """
    least_bytes, released_s = inf, monotonic()

    def release_if_due() -> None:
        nonlocal least_bytes, released_s
        resident_bytes = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
        least_bytes = min(least_bytes, resident_bytes)
        has_grown = resident_bytes > least_bytes + _SLACK_BYTES
        if monotonic() - released_s > (_GROWN_INTERVAL_S if has_grown else _INTERVAL_S):
            release_freed_memory()
            released_s = monotonic()

    return release_if_due if _trim else lambda: None
