"""Random cars, trucks, houses, plants and street furniture."""

from colorsys import hsv_to_rgb

from numpy.random import Generator

from fiery_ros.sim.solids import Colour, Shape

Look = tuple[Shape, list[Colour]]

_TYRE, _HEADLAMP, _TAIL_LAMP = (0.05, 0.05, 0.06), (0.95, 0.95, 0.85), (0.45, 0.04, 0.04)
BRAKE_LAMP = 1.6, 0.25, 0.15
# The ego's boot. A rear camera sees it, as nuScenes' does, and the network can tell by it that
# this camera has the wider lens.
EGO_DECK_X_M = -0.7
_EGO_DECK_M, _USUAL_CAMERA_M = 1.25, 1.55


def ego_deck(lowest_camera_m: float) -> Look:
    """A lower vehicle has a lower one, or its rear cameras would see nothing else."""
    height_m = _EGO_DECK_M * min(lowest_camera_m / _USUAL_CAMERA_M, 1)
    return Shape(0.35, 1.0, height_m, height_m), [(0.16, 0.17, 0.2)] * 5


def vehicle(rng: Generator, truck_share: float = 0.12) -> Look:
    is_truck = rng.random() < truck_share
    saturation = rng.uniform(0.5, 0.95) if rng.random() < 0.65 else rng.uniform(0, 0.1)
    paint = hsv_to_rgb(rng.random(), saturation, rng.uniform(0.25, 1))
    palette = [_TYRE, paint, _glass(rng), _HEADLAMP, _TAIL_LAMP]
    return (_truck(rng) if is_truck else _car(rng)), palette


def _car(rng: Generator) -> Shape:
    size = rng.uniform(0, 1)
    half_length, roof = 2.0 + 0.45 * size, rng.uniform(1.4, 1.55) + 0.15 * size
    belt = 0.62 * roof
    boot = rng.choice([0.05, 0.6])  # A hatchback or a saloon
    return Shape(
        half_length,
        half_width=0.86 + 0.1 * size + rng.uniform(0, 0.04),
        belt=belt,
        roof=roof,
        rear_foot_x=boot - half_length,
        rear_top_x=boot + 0.55 - half_length,
        front_top_x=half_length - 1.85,
        front_foot_x=half_length - 1.1,
        base_top=0.24,
        lamp_bottom=belt - 0.27,
        lamp_top=belt - 0.1,
        glass_bottom=belt + 0.03,
        glass_top=roof - 0.09,
        pane_width=1.15,
        wheel_radius=0.33,
        axle_x=half_length - 0.85,
    )


def _truck(rng: Generator) -> Shape:
    size = rng.uniform(0, 1)
    half_length, roof = 2.7 + 0.9 * size, 2.2 + 0.7 * size
    return Shape(
        half_length,
        half_width=1.0 + 0.15 * size,
        belt=1.3,
        roof=roof,
        front_top_x=half_length - 1.0,
        front_foot_x=half_length - 0.35,
        base_top=0.36,
        lamp_bottom=0.7,
        lamp_top=0.95,
        glass_bottom=1.35,
        glass_top=2.0,
        glass_from_x=half_length - 1.9,
        pane_width=9.0,
        wheel_radius=0.43,
        axle_x=half_length - 1.15,
    )


def house(rng: Generator, half_length_m: float, half_width_m: float) -> Look:
    height, sill = rng.uniform(3.4, 9), rng.uniform(0.7, 1.3)
    shape = Shape(
        half_length_m,
        half_width_m,
        belt=height,
        roof=height,
        base_top=rng.uniform(0, 0.5),
        lamp_bottom=sill,
        lamp_top=sill + rng.uniform(1.2, 1.7),
        glass_bottom=sill + 3.2,
        glass_top=sill + (4.7 if height > 6.3 else 3.2),
        pane_width=rng.uniform(1.6, 3.2),
    )
    hue = rng.normal(0.08, 0.05) % 1 if rng.random() < 0.7 else rng.random()
    wall = hsv_to_rgb(hue, rng.uniform(0.05, 0.5), rng.uniform(0.5, 0.95))
    glass = [channel + 0.12 for channel in _glass(rng)]
    return shape, [[0.6 * channel for channel in wall], wall, glass, glass, glass]


def plant(rng: Generator) -> Look:
    radius = rng.uniform(0.6, 1.5)
    height = radius * rng.uniform(1.2, 3.6)
    green = hsv_to_rgb(rng.uniform(0.2, 0.4), rng.uniform(0.5, 0.8), rng.uniform(0.3, 0.6))
    shape = Shape(radius, radius, height, height, base_top=0.2, roundness=1.0)
    return shape, [[0.5 * channel for channel in green], *[green] * 4]


def furniture(rng: Generator) -> Look:
    """A pole, a bollard, a bin or a cabinet."""
    kinds = (0.08, 0.08, 4.5), (0.12, 0.12, 1.0), (0.3, 0.3, 1.1), (0.7, 0.3, 1.5)
    return _block(rng, *kinds[rng.integers(len(kinds))])


def skip(rng: Generator) -> Look:
    """As large as a car, and where one might park."""
    return _block(rng, rng.uniform(1, 2.2), rng.uniform(0.4, 0.9), rng.uniform(0.8, 1.5))


def _block(rng: Generator, half_length_m: float, half_width_m: float, height_m: float) -> Look:
    colour = hsv_to_rgb(rng.random(), rng.uniform(0, 0.8), rng.uniform(0.25, 0.85))
    return Shape(half_length_m, half_width_m, height_m, height_m), [colour] * 5


def _glass(rng: Generator) -> Colour:
    return hsv_to_rgb(0.58, rng.uniform(0.2, 0.5), rng.uniform(0.12, 0.32))
