"""The form of the setting `mounts`. The launch file imports this, so it needs nothing from pip."""

import math


def parse_mount(text: str) -> tuple[str, list[float]]:
    """A name, and x y z with roll pitch yaw or a quaternion. Raises `ValueError`."""
    name, *words = text.replace(",", " ").split()
    numbers = [*map(float, words)]
    is_turn = len(numbers) == 6 or (len(numbers) == 7 and abs(math.hypot(*numbers[3:]) - 1) < 0.01)
    # An angle past a whole turn is in degrees.
    if not (is_turn and math.isfinite(sum(numbers)) and max(map(abs, numbers[3:])) <= 6.3):
        raise ValueError(text)
    return name.removesuffix(":").lstrip("/"), numbers
