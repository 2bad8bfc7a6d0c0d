"""The node's health as a strip of text. It is a picture, since RViz shows those without tf."""

import textwrap

import cv2
import numpy as np

from fiery_ros.camera import Rgb
from fiery_ros.diagnostics.health import Level, Status
from fiery_ros.render import style

STALE_S = 1.0
SIZE_PX = 780, 84
_COLOURS = {Level.OK: (70, 200, 120), Level.WARN: (245, 185, 60), Level.ERROR: (245, 90, 80)}
_LINE_PX, _LINE_LETTERS, _LINES = 18, 96, 3


def headline(overall: Status, age_s: float | None) -> tuple[Level, str]:
    """`age_s` is the time since the last prediction, if there was one."""
    if age_s is None:
        return max(overall.level, Level.WARN), "STARTING: there is no prediction yet."
    if age_s > STALE_S:
        return max(overall.level, Level.WARN), f"STALE: the last prediction is {age_s:.0f} s old."
    latency_s = overall.values.get("latency_s")
    latency = f": the latency is {latency_s:.2f} s." if isinstance(latency_s, float) else ""
    return overall.level, overall.level.name + latency


def health_strip(overall: Status, age_s: float | None) -> Rgb:
    level, first = headline(overall, age_s)
    picture = np.full((*SIZE_PX[::-1], 3), style.BACKGROUND, np.uint8)
    cv2.rectangle(picture, (0, 0), (8, SIZE_PX[1]), _COLOURS[level], cv2.FILLED)
    style.write(picture, first, (18, _LINE_PX), _COLOURS[level])
    lines = textwrap.wrap(overall.message, _LINE_LETTERS, max_lines=_LINES)
    for row, line in enumerate(lines, 2):
        style.write(picture, line, (18, row * _LINE_PX))
    return picture
