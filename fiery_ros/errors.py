"""Errors that users can cure. Each message is one line: the cause, then the cure."""


class FieryError(Exception):
    """Bad input or set-up, as opposed to a bug."""


class FrameError(FieryError):
    """One frame cannot be used. Later frames may be fine."""


class ImageError(FrameError):
    """One image cannot be read. The frame's others may be fine."""


class EngineError(FieryError):
    """One backend cannot give a trustworthy engine. Another may."""


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote in one of ours."""
    lines = filter(None, map(str.strip, str(error).splitlines()))
    causes = (line for line in lines if not line.endswith(":"))  # The others only lead up to one.
    return next(causes, type(error).__name__).rstrip(".")
