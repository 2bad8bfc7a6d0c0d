"""Lines the streets with parked vehicles, houses and clutter."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.random import Generator

from fiery_ros.sim import things
from fiery_ros.sim.solids import Thing
from fiery_ros.sim.streets import PARKING_M, PAVEMENT_M, ROADS, Streets

_LOT_DEPTH_M = 12.0
# Left free behind and ahead of the place where a vehicle is going to park.
_PULL_IN_M = 13.0, 5.0

# Along the road, right of its centre line, turned from its heading, and what stands there.
_Placed = tuple[float, float, float, things.Look]


def furnish(streets: Streets, reserved_m: Mapping[int, float], rng: Generator) -> list[Thing]:
    """Everything that stands still. `reserved_m` has, by road, a place to keep free for parking."""
    found, crowding = [], rng.uniform(0.1, 0.4)
    for index, road in enumerate(ROADS):
        length_m = streets.straight_m(road[2])
        kerbside = _kerbside(streets, length_m, crowding, reserved_m.get(index, -np.inf), rng)
        for along_m, right_m, turn_rad, look in (*kerbside, *_lots(streets, length_m, rng)):
            x_m, y_m, yaw_rad = streets.pose(road, along_m, right_m)
            found.append(Thing((x_m, y_m, yaw_rad + turn_rad), *look))
    return found


def _kerbside(
    streets: Streets, length_m: float, crowding: float, reserved_m: float, rng: Generator
) -> Iterator[_Placed]:
    from_m = rng.uniform(2, 6)
    while True:
        look = things.skip(rng) if rng.random() < 0.1 else things.vehicle(rng, 0.07)
        to_m = from_m + 2 * look[0].half_length
        if to_m > length_m - 2:
            break
        is_free = to_m < reserved_m - _PULL_IN_M[0] or from_m > reserved_m + _PULL_IN_M[1]
        if rng.random() < crowding and is_free:
            right_m = streets.kerb_m - PARKING_M / 2 + rng.uniform(-0.1, 0.15)
            yield (from_m + to_m) / 2, right_m, rng.normal(0, 0.02), look
        from_m = to_m + rng.uniform(1, 3)
    for along_m in np.arange(2, length_m, 9.0):
        if rng.random() < 0.45:
            yield along_m + rng.uniform(-2, 2), streets.kerb_m + 0.8, 0, things.furniture(rng)


def _lots(streets: Streets, length_m: float, rng: Generator) -> Iterator[_Placed]:
    """Each side of a block leaves its far corner to the next side."""
    front_m = streets.kerb_m + PAVEMENT_M
    edges_m = np.linspace(1, length_m - _LOT_DEPTH_M - 1, int(length_m / 16) + 1)
    half_m = (edges_m[1] - edges_m[0]) / 2
    for middle_m in edges_m[:-1] + half_m:
        use = rng.random()
        if use < 0.6:
            half_depth_m = rng.uniform(3.5, 4.5)
            look = things.house(rng, half_m - rng.uniform(0.2, 2), half_depth_m)
            yield middle_m, front_m + rng.uniform(0.3, 2.5) + half_depth_m, 0, look
            continue
        for along_m in np.arange(middle_m - half_m + 1.7, middle_m + half_m - 1.6, 3.3):
            if use < 0.75 and rng.random() < 0.5:
                turn_rad = rng.choice([-1, 1]) * np.pi / 2 + rng.normal(0, 0.06)
                yield along_m, front_m + rng.uniform(2.9, 4), turn_rad, things.vehicle(rng, 0)
            elif use >= 0.75 and rng.random() < 0.7:
                yield along_m, front_m + rng.uniform(1.5, 9), 0, things.plant(rng)
