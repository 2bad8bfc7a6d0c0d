"""One bag's replay, as a worker runs it. Its folder appears only once nothing more is written."""

import json
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fiery_ros.errors import EngineError, FieryError, first_line
from fiery_ros.replay.single import replay_one
from fiery_ros.settings import Settings
from fiery_ros.storage import PARTIAL, SUMMARY

if TYPE_CHECKING:
    from fiery_ros.engines import Engine

# An engine serves one caller at a time, and takes all its process's cores.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    """Paths are absolute, because a cluster's workers have working directories of their own."""

    bag: Path
    out: Path
    settings: Settings
    with_video: bool
    run_file: Path  # Exists while its run does. A cluster's workers and jobs outlive that.


def summary_in(folder: Path) -> dict[str, Any]:
    """Empty where there is none."""
    with suppress(OSError, TypeError, ValueError):
        return dict(json.loads((folder / SUMMARY).read_bytes()))
    return {}


def summary_of(bag: Path, out: Path) -> dict[str, Any]:
    summary = summary_in(out)
    return summary if summary.get("bag") == str(bag) else {}


def run(job: Job) -> str:
    """What went wrong with the bag, if anything. An `EngineError` would be every bag's."""
    with _ONE_AT_A_TIME:
        # Dask repeats a job whose worker died just after it.
        if summary_of(job.bag, job.out).get("complete"):
            return ""
        engine = _engine(job.settings, job.run_file)
        try:
            with tempfile.TemporaryDirectory("", PARTIAL, job.out.parent) as staging:
                return _replay(job, Path(staging, "out"), engine)
        except OSError as error:
            return f"{first_line(error)}."


@lru_cache(maxsize=1)
def _engine(settings: Settings, run_file: Path) -> "Engine":
    """Once for each run: between two, the checkpoint's file may change."""
    from fiery_ros.engines import load_engine  # Only workers import PyTorch.

    try:
        return load_engine(settings)
    except FieryError as error:
        raise EngineError(str(error)) from error


def _replay(job: Job, staged: Path, engine: "Engine") -> str:
    problem = ""
    try:
        replay_one(job.bag, staged, job.settings, job.with_video, engine, is_quiet=True)
    except FieryError as error:  # A damaged bag leaves its predictions up to the damage.
        problem = str(error).replace(str(staged), str(job.out))
    if summary_in(staged) and job.run_file.exists():
        _publish(job, staged)
    return problem


def _publish(job: Job, staged: Path) -> None:
    if not summary_of(job.bag, job.out):
        staged.rename(job.out)
        return
    # Over what a damaged bag left, with the summary last. Whatever else lies there stays.
    for file in sorted(staged.iterdir(), key=lambda file: file.name == SUMMARY):
        file.replace(job.out / file.name)
