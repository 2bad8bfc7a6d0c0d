"""The output folder of many bags: what it lacks, who may write to it, and its one summary."""

import fcntl
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fiery_ros import limits
from fiery_ros.errors import FieryError
from fiery_ros.interrupts import uninterrupted
from fiery_ros.model.download import OFFICIAL_FILES
from fiery_ros.replay.job import Job, summary_in, summary_of
from fiery_ros.replay.names import distinct, folder_names
from fiery_ros.replay.workers import Workers
from fiery_ros.settings import DEMO_CHECKPOINT, Settings
from fiery_ros.storage import PARTIAL, SUMMARY, check_destination, replacing

VERSION = 1
_NOT_DONE = "It has not been replayed: give --resume."
# They change no result, beyond the limits of an engine's accuracy check.
_MAY_CHANGE = "backend", "precision", "device"

Row = dict[str, Any]


def replay_all(
    bags: Sequence[Path],
    out: Path,
    settings: Settings,
    workers: Workers,
    *,
    with_video: bool = False,
    resume: bool = False,
    report: Callable[[Row], None] = lambda _: None,
) -> list[Row]:
    """Returns the summary's rows for `bags`. `report` hears of each as it ends."""
    out, bags, (settings, sha256) = out.absolute(), distinct(bags), _pinned(settings)
    asked = asdict(settings) | {"video": with_video, "checkpoint_sha256": sha256}
    if "bags" not in summary_in(out):
        check_destination(out, may_hold=(PARTIAL,))
    with _alone_in(out):
        ledger = _Ledger(out, bags, json.loads(json.dumps(asked)), resume)
        run_file = out / f"{PARTIAL}{uuid.uuid4().hex}"
        missing = (bag for bag in bags if not ledger.row(bag)["complete"])
        jobs = [
            Job(bag, out / ledger.names[bag], settings, with_video, run_file) for bag in missing
        ]
        ledger.write()  # Now, so that a run which is killed has its names and settings on record.
        _remove_partials(out)
        run_file.touch()
        try:
            with closing(workers(jobs)) as results:
                for job, problem in results if jobs else ():
                    ledger.problems[job.bag] = problem
                    report(ledger.row(job.bag))
        finally:
            _remove_partials(out)
            ledger.write()
            if not any(ledger.problems.values()) and [*out.iterdir()] == [out / SUMMARY]:
                (out / SUMMARY).unlink()  # Nothing was done, so any command may start afresh.
    return [*map(ledger.row, bags)]


class _Ledger:
    """Whether a bag is done is read from its own folder, so that no crash can falsify it."""

    def __init__(self, out: Path, bags: list[Path], asked: dict[str, Any], resume: bool) -> None:
        self._out, self._asked = out, asked
        if stored := summary_in(out):
            self._check(stored, resume)
        earlier = {Path(row["bag"]): row for row in stored.get("bags", ())}
        self.problems = {bag: row["error"] for bag, row in earlier.items()}
        self.names = {bag: row["out"] for bag, row in earlier.items()}
        taken = {SUMMARY, *self.names.values(), *(entry.name for entry in out.iterdir())}
        self.names |= folder_names([bag for bag in bags if bag not in earlier], taken)

    def row(self, bag: Path) -> Row:
        summary = summary_of(bag, self._out / self.names[bag])
        complete = summary.get("complete", False)
        return {
            "bag": str(bag),
            "out": self.names[bag],
            "complete": complete,
            "predictions": summary.get("predictions", 0),
            "frames_dropped": summary.get("frames_dropped", 0),
            "error": "" if complete else self.problems.get(bag) or _NOT_DONE,
        }

    def write(self) -> None:
        rows = [*map(self.row, self.names)]
        complete = all(row["complete"] for row in rows)
        whole = {"version": VERSION, "complete": complete, "settings": self._asked, "bags": rows}
        with uninterrupted(), replacing(self._out / SUMMARY) as partial:
            partial.write_text(json.dumps(whole, indent=2))

    def _check(self, stored: dict[str, Any], resume: bool) -> None:
        if stored.get("version") != VERSION:
            raise FieryError(f"{self._out / SUMMARY} needs a newer fiery_ros.")
        if not resume:
            raise FieryError(
                f"{self._out} holds an earlier run: give --resume, or --out a new folder."
            )
        for key, value in stored["settings"].items():
            if key not in _MAY_CHANGE and self._asked.get(key) != value:
                raise FieryError(
                    f"{self._out} was replayed with {key} {value!r}, not {self._asked.get(key)!r}: "
                    "repeat its command to resume it, or give --out a new folder."
                )


def _pinned(settings: Settings) -> tuple[Settings, str]:
    """With a checkpoint's file by its absolute path, and that file's digest."""
    if settings.checkpoint in (DEMO_CHECKPOINT, *OFFICIAL_FILES):
        return settings, ""
    path, sha256 = Path(os.path.expanduser(settings.checkpoint)).absolute(), ""  # noqa: PTH111
    with suppress(OSError):  # The workers say what is wrong with it.
        if path.stat().st_size <= limits.CHECKPOINT_BYTES:
            sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return replace(settings, checkpoint=str(path)), sha256


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    folder = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FieryError(f"Another run is writing to {out}: wait for it, or stop it.") from None
        except OSError:  # NFS locks no folders.
            pass
        yield
    finally:
        os.close(folder)


def _remove_partials(out: Path) -> None:
    for abandoned in out.glob(f"{PARTIAL}*"):
        if abandoned.is_dir():
            shutil.rmtree(abandoned, ignore_errors=True)
        else:
            abandoned.unlink()
