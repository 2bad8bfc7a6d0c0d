"""The output folder of many bags: a name for each, what is missing, and the one summary."""

import json
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from itertools import chain, count
from os.path import expanduser, realpath
from pathlib import Path
from typing import Any

from fiery_ros.errors import FieryError
from fiery_ros.fleet.job import Job, summary_in
from fiery_ros.fleet.workers import Workers
from fiery_ros.interrupts import uninterrupted
from fiery_ros.model.download import OFFICIAL_FILES
from fiery_ros.settings import DEMO_CHECKPOINT, Settings
from fiery_ros.storage import PARTIAL, SUMMARY, check_destination, replacing

VERSION = 1
_NOT_DONE = "It has not been replayed: give --resume."
# They change no result, beyond the limits of an engine's proof.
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
    out, bags = out.resolve(), [*dict.fromkeys(bag.resolve() for bag in bags)]
    if settings.checkpoint not in (DEMO_CHECKPOINT, *OFFICIAL_FILES):
        settings = replace(settings, checkpoint=realpath(expanduser(settings.checkpoint)))  # noqa: PTH111
    asked = json.loads(json.dumps(asdict(settings) | {"video": with_video}))
    earlier = _earlier_rows(out, asked) if resume and (out / SUMMARY).exists() else None
    if earlier is None:
        if "bags" in summary_in(out):
            raise FieryError(f"{out} holds an earlier run: give --resume, or --out a new folder.")
        check_destination(out, may_hold=(PARTIAL,))
    names = _names(bags, {Path(row["bag"]): row["out"] for row in earlier or ()})
    problems = {Path(row["bag"]): row["error"] for row in earlier or ()}

    def row(bag: Path) -> Row:
        summary = summary_in(out / names[bag])
        complete = summary.get("complete", False)
        return {
            "bag": str(bag),
            "out": names[bag],
            "complete": complete,
            "predictions": summary.get("predictions", 0),
            "error": "" if complete else problems.get(bag) or _NOT_DONE,
        }

    def write_summary() -> None:
        rows = [*map(row, names)]
        whole = {
            "version": VERSION,
            "complete": all(r["complete"] for r in rows),
            "settings": asked,
        }
        with uninterrupted(), replacing(out / SUMMARY) as partial:
            partial.write_text(json.dumps(whole | {"bags": rows}, indent=2))

    run_id = uuid.uuid4().hex
    jobs = [
        Job(b, out / names[b], settings, with_video, run_id) for b in bags if not row(b)["complete"]
    ]
    out.mkdir(parents=True, exist_ok=True)
    write_summary()  # Now, so that a run which is killed has its names and settings on record.
    try:
        with closing(workers(jobs)) as results:
            for job, problem in results if jobs else ():
                problems[job.bag] = problem
                report(row(job.bag))
    finally:
        for abandoned in out.glob(f"{PARTIAL}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        write_summary()
        if not any(problems.values()) and [*out.iterdir()] == [out / SUMMARY]:
            (out / SUMMARY).unlink()  # Nothing was done, so a corrected command may start afresh.
    return [*map(row, bags)]


def _earlier_rows(out: Path, asked: dict[str, Any]) -> list[Row]:
    stored = summary_in(out)
    if stored.get("version") != VERSION or "bags" not in stored:
        raise FieryError(f"{out / SUMMARY} is not that of a run on many bags: give --out another.")
    for key, value in stored["settings"].items():
        if key not in _MAY_CHANGE and asked.get(key) != value:
            raise FieryError(
                f"{out} was replayed with {key} {value!r}, not {asked.get(key)!r}: "
                "repeat its command to resume it, or give --out a new folder."
            )
    return list(stored["bags"])


def _names(bags: Sequence[Path], earlier: dict[Path, str]) -> dict[Path, str]:
    """A bag's own name, after as many of its parents' as tell it from the others."""

    def choices(bag: Path) -> list[str]:
        parts = [*bag.parent.parts[1:], bag.stem if bag.suffix in (".mcap", ".db3") else bag.name]
        return ["_".join(parts[-depth:]).lstrip(".") for depth in range(1, len(parts) + 1)]

    names, taken = dict(earlier), {"", SUMMARY, *earlier.values()}
    uses = Counter(name for bag in bags for name in choices(bag))
    for bag in bags:
        if bag not in names:
            numbered: Iterator[str] = (f"{choices(bag)[0]}_{number}" for number in count(1))
            free = chain((name for name in choices(bag) if uses[name] == 1), numbered)
            names[bag] = next(name for name in free if name not in taken)
            taken.add(names[bag])
    return names
