"""The user's cache folder, and writes that no reader sees half done."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fiery_ros.errors import FieryError

PARTIAL = ".partial-"
SUMMARY, VIDEO = "summary.json", "video.mp4"  # Beside a replay's bag


def cache_folder(kind: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fiery_ros" / kind


def check_destination(folder: Path, may_hold: tuple[str, ...] = ()) -> None:
    """`may_hold` has the beginnings of the names that do not count as content."""
    if folder.exists() and not (
        folder.is_dir() and all(entry.name.startswith(may_hold) for entry in folder.iterdir())
    ):
        raise FieryError(f"{folder} exists and is not an empty folder: give --out a new one.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise FieryError(f"{nearest} is no folder that can be written to: give --out another.")


@contextmanager
def writing(destination: Path) -> Iterator[None]:
    """Makes `destination`'s parent, and words what goes wrong in there."""
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise FieryError(
            f"Cannot write {destination} ({error.strerror}): "
            "set XDG_CACHE_HOME to a writable folder with free space."
        ) from error


@contextmanager
def staging_folder(destination: Path) -> Iterator[Path]:
    """A temporary folder on `destination`'s file system, so that a rename out of it is atomic."""
    prefix = f"{PARTIAL}{destination.name}-"
    with (
        writing(destination),
        tempfile.TemporaryDirectory("", prefix, destination.parent) as folder,
    ):
        yield Path(folder)


@contextmanager
def replacing(destination: Path) -> Iterator[Path]:
    """A file to write, which takes `destination`'s place only once it is whole and on the disk."""
    partial = destination.with_name(f"{PARTIAL}{os.getpid()}-{destination.name}")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)
