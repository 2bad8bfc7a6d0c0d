"""Keeps a long run's memory at what it uses."""

import ctypes

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed_memory() -> None:
    """glibc reuses the gaps that freed tensors leave poorly, and sits on some 300 MB of them."""
    if _trim:
        _trim(0)
