"""Predict on rosbag2 recordings, and write the node's topics as new ones."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fiery_ros.cli import options
from fiery_ros.errors import FieryError
from fiery_ros.settings import Settings
from fiery_ros.storage import SUMMARY, VIDEO

if TYPE_CHECKING:
    from fiery_ros.engines import Engine


def configure(command: options.Parser) -> None:
    text = "A rosbag2 folder, or a .mcap or .db3 file. Of several, each gets a folder in DIR."
    command.add_argument("bags", type=options.path, nargs="+", metavar="BAG", help=text)
    options.add_out(command)
    options.add_settings(command)
    text = f"Also draw the predictions into the cameras and from above, as DIR/{VIDEO}."
    command.add_argument("--video", action="store_true", help=text)
    where = command.add_mutually_exclusive_group()
    text = "How many bags to replay at once, each on its share of the cores. Default: 1."
    where.add_argument("--jobs", type=options.number(int, 1, 256), metavar="N", help=text)
    where.add_argument("--scheduler", metavar="ADDRESS", help="A Dask cluster to replay them on.")
    command.add_argument("--resume", action="store_true", help="Do only what DIR lacks.")


def run(arguments: options.Arguments) -> None:
    (bag, *more), settings = arguments.bags, options.settings(arguments)
    if more or arguments.jobs or arguments.scheduler is not None or arguments.resume:
        _replay_many(arguments, settings)
    else:
        replay_bag(bag, arguments.out, settings, arguments.video)


def _replay_many(arguments: options.Arguments, settings: Settings) -> None:
    from fiery_ros.replay.batch import Row, replay_all
    from fiery_ros.replay.workers import on_cluster, on_processes

    def report(row: Row) -> None:
        outcome = row["error"] or f"{row['predictions']} predictions in {row['out']}"
        if row["complete"] and row["frames_dropped"]:
            outcome += f", and {row['frames_dropped']} frames dropped"
        print(f"{row['bag']}: {outcome}", flush=True)

    workers = partial(on_processes, count=arguments.jobs or 1)
    if arguments.scheduler is not None:
        workers = partial(on_cluster, address=arguments.scheduler)
    out, flags = arguments.out, {"with_video": arguments.video, "resume": arguments.resume}
    rows = replay_all(arguments.bags, out, settings, workers, report=report, **flags)
    if failed := sum(not row["complete"] for row in rows):
        raise FieryError(f"{failed} of {len(rows)} bags failed: {out / SUMMARY} says why.")
    print(f"{out} has the predictions of the {len(rows)} bags that were given.")


def replay_bag(
    bag: Path, out: Path, settings: Settings, with_video: bool, engine: "Engine | None" = None
) -> None:
    from fiery_ros.replay.single import replay_one

    _report(replay_one(bag, out, settings, with_video, engine), out)


def _report(summary: dict[str, Any], out: Path) -> None:
    cameras, count = summary["cameras"], summary["predictions"]
    print(f"Cameras: {', '.join(cameras)}")
    for topic, reason in summary["unused_reasons"].items():
        print(f"Not used: {topic} {reason}.")
    print(f"Poses: {summary['poses']}")
    print(f"Engine: {summary['backend']} in {summary['precision']}")
    for topic, camera in cameras.items():
        if camera["frames_without"] or camera["unreadable"]:
            problem = summary["camera_problems"].get(topic, "")
            print(
                f"{topic} is missing from {camera['frames_without']} frames, and unreadable in "
                f"{camera['unreadable']}. Its bearings are unknown there. {problem}".strip()
            )
    if summary["frames_incomplete"]:
        print(f"Frames passed over for lost images: {summary['frames_incomplete']}")
    if summary["frames_dropped"]:
        print(f"Frames dropped: {summary['frames_dropped']}. The last: {summary['last_drop']}")
    print(f"Wrote {count} prediction{'s' * (count != 1)} to {out}")
