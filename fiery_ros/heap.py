"""Keeps a long run's memory at what it uses."""

import ctypes
import mmap
from collections.abc import Callable
from pathlib import Path
from time import monotonic

_SLACK_BYTES, _INTERVAL_S = 64 << 20, 0.5
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    """glibc reuses the gaps that freed tensors leave poorly, and sits on some 300 MB of them."""
    if _trim:
        _trim(0)


def releasing_on_growth() -> Callable[[], None]:
    """To call after each prediction. What is released costs page faults when it is needed again.

    Growth counts from the first call. Counted from each release, it would add to a rising peak.
    """
    first_bytes, released_s = 0, monotonic()

    def release_if_grown() -> None:
        nonlocal first_bytes, released_s
        resident_bytes = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
        first_bytes = first_bytes or resident_bytes
        if resident_bytes > first_bytes + _SLACK_BYTES and monotonic() > released_s + _INTERVAL_S:
            release_freed_memory()
            released_s = monotonic()

    return release_if_grown if _trim else lambda: None
