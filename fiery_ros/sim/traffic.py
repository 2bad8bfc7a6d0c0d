"""Drives vehicles along random routes: they follow, give way, turn, stop and park.

A route is a chain of links. A link is one lane of a road, and the way through the junction at its
end. Speeds follow the intelligent driver model. Vehicle 0 is the ego.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from fiery_ros.sim import things
from fiery_ros.sim.streets import DIRECTIONS, JUNCTIONS, LANE_M, PARKING_M, ROADS, Streets

_TICK_S = 0.2
_SETTLING_S = 3.0  # Driven before time 0
_SLOT_M = 12.0  # Between the places where vehicles may start
_TOP_SPEED_MPS, _TURN_SPEED_MPS = 8.5, 4.5
_ACCELERATION_MPS2, _BRAKING_MPS2, _HARD_BRAKING_MPS2 = 2.2, 2.5, 6.0
_GAP_M, _HEADWAY_S = 2.0, 1.0
_CLAIM_M = 18.0  # From a junction, where a vehicle joins the queue for it
_CLEARING_S = 1.8
_PULL_IN_M = 9.0
_WHIM_S = 4.0  # How long a wish to go slowly or to stop lasts
_EGO_HALF_LENGTH_M = 3.7  # Its pose is its rear axle's, so this reaches its nose.
_FAR_M = 1e4


class _Routes(NamedTuple):
    """Each is `[vehicles, links]`."""

    junction_x: Tensor  # Counted on from the first tile, so that positions never jump
    junction_y: Tensor
    heading: Tensor
    turn: Tensor  # 1 is left, -1 right
    junction: Tensor  # The same number in every tile
    link: Tensor
    start_m: Tensor
    straight_m: Tensor
    radius_m: Tensor
    length_m: Tensor


class Traffic:
    """A longer drive of the same seed begins as the shorter one does."""

    def __init__(self, streets: Streets, duration_s: float, rng: Generator) -> None:
        self._streets = streets
        roads, lanes, along_m = _starts(streets, rng)
        count = len(roads)
        self.looks: Sequence[things.Look] = [things.vehicle(rng) for _ in roads]
        self._half_length_m = torch.tensor([shape.half_length for shape, _ in self.looks])
        self._half_length_m[0] = _EGO_HALF_LENGTH_M
        self._lane_m = torch.from_numpy((lanes + 0.5) * LANE_M + rng.uniform(-0.3, 0.3, count))
        cruise_mps = torch.from_numpy(rng.uniform(4.5, _TOP_SPEED_MPS, count))

        route_rng, whim_rng = map(np.random.default_rng, rng.integers(2**63, size=2))
        driven_s = duration_s + _SETTLING_S + 2 * _TICK_S
        links = math.ceil(driven_s * _TOP_SPEED_MPS / 35) + 3
        self._routes = _routes(streets, roads, lanes, route_rng.random((links, count)))
        self.reserved_m, self._park_m = self._choose_parking(lanes, rng)
        whims = whim_rng.choice([1, 0.5, 0.02], (int(driven_s / _WHIM_S) + 2, count), p=_WHIMS)
        whims[:, 0] = whims[:, 0].clip(0.5)
        whim_phase = torch.from_numpy(rng.random(count))

        driven_m, speed_mps = torch.from_numpy(along_m), torch.full((count,), 3.0).double()
        claims, history = torch.full_like(driven_m, math.inf), []
        for tick in range(math.ceil(driven_s / _TICK_S)):
            period = (whim_phase + tick * _TICK_S / _WHIM_S).long()
            wish_mps = cruise_mps * torch.from_numpy(whims).gather(0, period[None])[0]
            rate_mps2, claims = self._accelerate(driven_m, speed_mps, wish_mps, claims, tick)
            history.append(torch.stack([driven_m, ((rate_mps2 < -0.6) | (speed_mps < 0.3))]))
            faster_mps = (speed_mps + rate_mps2 * _TICK_S).clamp(min=0)
            driven_m, speed_mps = driven_m + (speed_mps + faster_mps) * _TICK_S / 2, faster_mps
        self._history = torch.stack(history)

    def at(self, time_s: float) -> tuple[Tensor, Tensor]:
        """Each vehicle's x, y and yaw, and whether its brake lights are on."""
        tick, share = divmod((time_s + _SETTLING_S) / _TICK_S, 1)
        driven_m, braking = self._history[int(tick)].lerp(self._history[int(tick) + 1], share)
        here, streets = self._links(driven_m), self._streets
        past_line_m = driven_m - here.start_m - here.straight_m
        arc_m = past_line_m.clamp(min=0) * here.turn.abs()
        radius_m = here.radius_m
        angle_rad = arc_m / radius_m

        pull = ((driven_m - self._park_m + _PULL_IN_M + _GAP_M) / _PULL_IN_M).clamp(0, 1)
        aside_m = streets.kerb_m - PARKING_M / 2 - self._lane_m
        swerve_rad = (aside_m * 6 * pull * (1 - pull) / _PULL_IN_M).atan()
        # The arc is the lane's centre's. A vehicle keeps its own distance from that.
        lane_m = streets.stop_line_m * -here.turn + radius_m * here.turn
        off_m = (self._lane_m - lane_m) * here.turn
        ahead_m = past_line_m - arc_m - streets.stop_line_m + (radius_m + off_m) * angle_rad.sin()
        right_m = self._lane_m + aside_m * pull**2 * (3 - 2 * pull)
        right_m = right_m - here.turn * (radius_m + off_m) * (1 - angle_rad.cos())

        dx, dy = torch.from_numpy(DIRECTIONS)[here.heading].T
        x_m = here.junction_x * streets.spacing_m[0] + dx * ahead_m + dy * right_m
        y_m = here.junction_y * streets.spacing_m[1] + dy * ahead_m - dx * right_m
        yaw_rad = here.heading * (math.pi / 2) + here.turn * angle_rad - swerve_rad
        return torch.stack([x_m, y_m, yaw_rad], 1), (braking > 0.5) & (pull < 0.97)

    def _links(self, driven_m: Tensor) -> _Routes:
        index = self._link_index(driven_m)
        return _Routes(*(column.gather(1, index)[:, 0] for column in self._routes))

    def _link_index(self, driven_m: Tensor) -> Tensor:
        return torch.searchsorted(self._routes.start_m, driven_m[:, None], right=True) - 1

    def _choose_parking(self, lanes: np.ndarray, rng: Generator) -> tuple[dict[int, float], Tensor]:
        """The place that is taken on each road, and how far each vehicle drives until it parks."""
        routes, reserved_m = self._routes, dict[int, float]()
        park_m = torch.full((len(lanes),), math.inf).double()
        for vehicle in np.flatnonzero(lanes == self._streets.lanes - 1):
            road = int(routes.link[vehicle, 1]) // self._streets.lanes
            if vehicle and rng.random() < 0.15 and road not in reserved_m:
                reserved_m[road] = rng.uniform(16, float(routes.straight_m[vehicle, 1]) - 6)
                park_m[vehicle] = routes.start_m[vehicle, 1] + reserved_m[road] + _GAP_M
        return reserved_m, park_m

    def _accelerate(
        self, driven_m: Tensor, speed_mps: Tensor, wish_mps: Tensor, claims: Tensor, tick: int
    ) -> tuple[Tensor, Tensor]:
        """Accelerations, and each vehicle's place in the queue for its junction."""
        here, half_m = self._links(driven_m), self._half_length_m
        along_m, to_park_m = driven_m - here.start_m, self._park_m - driven_m
        next_link = self._routes.link.gather(1, self._link_index(driven_m) + 1)

        # [follower, leader]
        ahead_m = along_m - along_m[:, None]
        ahead_m = ahead_m.where((here.link == here.link[:, None]) & (ahead_m > 0), _FAR_M).where(
            here.link != next_link, ahead_m + here.length_m[:, None]
        )
        has_left_lane = to_park_m < _GAP_M + 1
        gap_m, leader = (ahead_m - half_m + _FAR_M * has_left_lane).min(1)

        # First come, first served, among those whose ways through a junction cross.
        to_line_m = here.straight_m - along_m - half_m
        is_near = (to_line_m < _CLAIM_M) & (to_park_m > here.length_m - along_m)
        claims = claims.minimum(tick + to_line_m / _FAR_M).where(is_near, math.inf)
        way = here.heading * 3 + here.turn + 1
        rivals = (here.junction == here.junction[:, None]) & _CROSSES[way][:, way]
        # One who is quick enough will have left before anyone gets from the line to its way.
        rivals &= here.length_m - along_m > _CLEARING_S * speed_mps
        gives_way = (rivals & (claims < claims[:, None])).any(1) & is_near
        stop_m = (to_line_m + _GAP_M - 0.5).where(gives_way, _FAR_M).minimum(to_park_m)

        def crowding(room_m: Tensor, closing_mps: Tensor) -> Tensor:
            braking_s = closing_mps / (2 * math.sqrt(_ACCELERATION_MPS2 * _BRAKING_MPS2))
            wanted_m = _GAP_M + (speed_mps * (_HEADWAY_S + braking_s)).clamp(min=0)
            return (wanted_m / room_m.clamp(min=0.1)).square()

        following = crowding(gap_m - half_m, speed_mps - speed_mps[leader])
        held_back = following.maximum(crowding(stop_m, speed_mps))
        bend_mps = (_TURN_SPEED_MPS**2 + 3 * (here.straight_m - along_m).clamp(min=0)).sqrt()
        wish_mps = wish_mps.minimum(bend_mps.where(here.turn != 0, math.inf))
        free = (1 - (speed_mps / wish_mps.clamp(min=0.5)) ** 4).clamp(min=-1.5)
        free = free.where(wish_mps > 0.5, -1.5)
        return (_ACCELERATION_MPS2 * (free - held_back)).clamp(min=-_HARD_BRAKING_MPS2), claims


def _crosses(heading: int, turn: int, other_heading: int, other_turn: int) -> bool:
    merges = (heading + turn - other_heading - other_turn) % 4 == 0
    passes = (heading - other_heading) % 4 == 2 and 1 not in (turn, other_turn)
    keeps_to_corner = -1 in (turn, other_turn) and not merges
    return heading != other_heading and not passes and not keeps_to_corner


_WAYS = [(heading, turn) for heading in range(4) for turn in (-1, 0, 1)]
_CROSSES = torch.tensor([[_crosses(*way, *other) for other in _WAYS] for way in _WAYS])
_WHIMS = 0.91, 0.06, 0.03  # How often a driver wants to cruise, to dawdle and to stop


def _starts(streets: Streets, rng: Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each vehicle's road, lane and distance along it."""
    slots = [
        (*road, lane, along_m)
        for road in ROADS
        for lane in range(streets.lanes)
        for along_m in np.arange(3, streets.straight_m(road[2]) - 8, _SLOT_M)
    ]
    count = round(len(ROADS) * streets.lanes * rng.uniform(1.1, 1.7))
    taken = rng.permutation(slots)[:count]
    return taken[:, :3].astype(int), taken[:, 3].astype(int), taken[:, 4] + rng.uniform(0, 2, count)


def _routes(streets: Streets, roads: np.ndarray, lanes: np.ndarray, choices: np.ndarray) -> _Routes:
    """`choices` is `[links, vehicles]`, from 0 to 1. Only the outermost lanes turn."""
    share = 0.2 if streets.lanes == 1 else 0.3
    turn = ((share > choices.T) & (lanes == 0)[:, None]).astype(int)
    turn -= (1 - share < choices.T) & (lanes == streets.lanes - 1)[:, None]
    heading = (roads[:, 2:] + turn.cumsum(1) - turn) % 4
    moves = DIRECTIONS[heading]
    x, y = np.moveaxis(roads[:, None, :2] + moves.cumsum(1) - moves[:, :1], -1, 0)
    junction = x % JUNCTIONS * JUNCTIONS + y % JUNCTIONS
    link = (junction * 4 + heading) * streets.lanes + lanes[:, None]

    straight_m = np.array([streets.straight_m(0), streets.straight_m(1)])[heading % 2]
    radius_m = streets.stop_line_m + turn * (lanes[:, None] + 0.5) * LANE_M
    length_m = straight_m + np.where(turn, radius_m * np.pi / 2, 2 * streets.stop_line_m)
    start_m = length_m.cumsum(1) - length_m
    columns = (
        x * 1.0,
        y * 1.0,
        heading,
        turn,
        junction,
        link,
        start_m,
        straight_m,
        radius_m,
        length_m,
    )
    return _Routes(*(torch.from_numpy(np.ascontiguousarray(column)) for column in columns))
