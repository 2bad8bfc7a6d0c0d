"""Predict on a rosbag2 recording, and write the node's topics as a new one."""

from pathlib import Path
from typing import Any

from fiery_ros.cli import options
from fiery_ros.settings import Settings

VIDEO = "video.mp4"


def configure(command: options.Parser) -> None:
    options.add_bag(command)
    options.add_out(command)
    options.add_settings(command)
    text = f"Also draw the predictions into the cameras and from above, as DIR/{VIDEO}."
    command.add_argument("--video", action="store_true", help=text)


def run(arguments: options.Arguments) -> None:
    replay_bag(arguments.bag, arguments.out, options.settings(arguments), arguments.video)


def replay_bag(bag: Path, out: Path, settings: Settings, with_video: bool) -> None:
    from fiery_ros.bags.replay import replay

    if not with_video:
        return _report(replay(bag, out, settings), out)
    from fiery_ros.render.video import video

    with video(out / VIDEO) as add_picture:
        summary = replay(bag, out, settings, add_picture)
    return _report(summary, out)


def _report(summary: dict[str, Any], out: Path) -> None:
    cameras, count = summary["cameras"], summary["predictions"]
    print(f"Cameras: {', '.join(cameras)}")
    if summary["unused_topics"]:
        print(f"Not used: {', '.join(summary['unused_topics'])}")
    print(f"Poses: {summary['poses']}")
    print(f"Engine: {summary['backend']} in {summary['precision']}")
    for topic, camera in cameras.items():
        if camera["frames_without"] or camera["unreadable"]:
            print(
                f"{topic} is missing from {camera['frames_without']} frames, and unreadable in "
                f"{camera['unreadable']}. Its bearings are unknown there."
            )
    if summary["frames_incomplete"]:
        print(f"Frames passed over for a lost image: {summary['frames_incomplete']}")
    if summary["frames_dropped"]:
        print(f"Frames dropped: {summary['frames_dropped']}. The last: {summary['last_drop']}")
    print(f"Wrote {count} prediction{'s' * (count != 1)} to {out}")
