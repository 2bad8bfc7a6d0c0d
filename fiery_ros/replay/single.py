"""One bag's replay and its video, for the command and for its workers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from fiery_ros.settings import Settings
from fiery_ros.storage import VIDEO

if TYPE_CHECKING:
    from fiery_ros.engines import Engine


def replay_one(
    bag: Path,
    out: Path,
    settings: Settings,
    with_video: bool,
    engine: "Engine | None",
    is_quiet: bool = False,
) -> dict[str, Any]:
    from fiery_ros.replay.run import replay

    if not with_video:
        return replay(bag, out, settings, engine=engine, is_quiet=is_quiet)
    from fiery_ros.render.video import video

    with video(out / VIDEO) as add_picture:
        return replay(bag, out, settings, add_picture, engine=engine, is_quiet=is_quiet)
