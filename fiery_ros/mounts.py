"""The forms of `mounts` and `ego_footprint`. The launch file imports this: use nothing from pip."""

import json
import math

_LONGEST_EGO_M = 30


def parse_mount(text: str) -> tuple[str, list[float]]:
    """A name, and x y z with roll pitch yaw or a quaternion. Raises `ValueError`."""
    name, *words = text.replace(",", " ").split()
    numbers = [*map(float, words)]
    is_turn = len(numbers) == 6 or (len(numbers) == 7 and abs(math.hypot(*numbers[3:]) - 1) < 0.01)
    # An angle past a whole turn is in degrees.
    if not (is_turn and math.isfinite(sum(numbers)) and max(map(abs, numbers[3:])) <= 6.3):
        raise ValueError(text)
    return name.removesuffix(":").lstrip("/"), numbers


def parse_footprint(text: str) -> list[tuple[float, float]]:
    """The corners of a polygon, written as for Nav2, or none for no text. Raises `ValueError`."""
    try:
        corners = [(float(x_m), float(y_m)) for x_m, y_m in json.loads(text or "[]")]
    except (RecursionError, TypeError) as error:
        raise ValueError(text) from error
    if len(corners) in (1, 2) or not all(abs(m) <= _LONGEST_EGO_M for xy in corners for m in xy):
        raise ValueError(text)
    return corners
