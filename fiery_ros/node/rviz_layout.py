"""Fits RViz's layout to the settings. The launch file imports this: use nothing from pip."""

from pathlib import Path

import yaml

from fiery_ros.settings import DEMO_CHECKPOINT, Settings

_DEMO_VIEW = "From above, 50 m"  # The demo weights have a smaller grid.


def fitted_layout(path: Path, folder: Path, settings: Settings) -> Path:
    """A copy of the layout in `folder`, or `path` itself if it fits, so that RViz saves there."""
    layout = yaml.safe_load(path.read_text())
    manager = layout["Visualization Manager"]
    options, views = manager["Global Options"], manager["Views"]
    saved = views.get("Saved") or []
    if settings.checkpoint == DEMO_CHECKPOINT:
        views["Current"] = next(
            (dict(v) for v in saved if v["Name"] == _DEMO_VIEW), views["Current"]
        )
    if settings.odom_frame:
        options["Fixed Frame"] = settings.odom_frame
    if settings.base_frame:
        for view in views["Current"], *saved:
            view["Target Frame"] = settings.base_frame
    if layout == yaml.safe_load(path.read_text()):
        return path
    (folder / path.name).write_text(yaml.safe_dump(layout, sort_keys=False))
    return folder / path.name
