"""Rays and lines of sight, and the observation that is made of them. Compiled."""

import math
from typing import Any

import numpy as np

from rollcast.emulators.worlds.compiling import compiled
from rollcast.emulators.worlds.hide_and_seek import rules
from rollcast.emulators.worlds.hide_and_seek.rules import EYE, NUM_AGENTS, SEEKER, SIGHT, SIZE
from rollcast.emulators.worlds.world import ABSENT
from rollcast.shared.records import Array

RAY_ANGLES = np.linspace(-0.5, 0.5, rules.RAYS) * rules.FIELD_OF_VIEW  # from left to right

_RAY_SIN, _RAY_COS = np.sin(RAY_ANGLES), np.cos(RAY_ANGLES)
_EDGE_OF_VIEW = math.cos(rules.FIELD_OF_VIEW / 2)
_HEIGHT_UNIT = 8.0
_NEAR_UNIT = 8.0  # for others' positions, so that those within reach are told apart


@compiled
def reach(heights: Array, body: Any, dx: float, dz: float, slope: float, most: float) -> float:
    """How far over the ground a ray from the eye gets. The world's edge is a wall."""
    column, row, eye = int(body.x), int(body.z), body.y + EYE
    across, down = abs(1 / dx), abs(1 / dz)  # between two grid lines; infinite along one
    to_column = across * (column + 1 - body.x if dx >= 0 else body.x - column)
    to_row = down * (row + 1 - body.z if dz >= 0 else body.z - row)
    entered = 0.0
    while entered < most and 0 <= column < SIZE and 0 <= row < SIZE:
        top, left = heights[column, row] - eye, min(to_column, to_row)
        if slope * entered < top:
            return entered
        if slope * left < top:
            return float(min(most, top / slope))
        if to_column < to_row:
            column, to_column = column + (1 if dx >= 0 else -1), to_column + across
        else:
            row, to_row = row + (1 if dz >= 0 else -1), to_row + down
        entered = left
    return min(entered, most)


@compiled
def distance(one: Any, other: Any) -> float:
    return math.sqrt((one.x - other.x) ** 2 + (one.y - other.y) ** 2 + (one.z - other.z) ** 2)


@compiled
def sees(heights: Array, body: Any, other: Any) -> bool:
    """Whether the other is within its field of view, with no block before its head."""
    dx, dz = other.x - body.x, other.z - body.z
    apart = math.sqrt(dx * dx + dz * dz)
    if apart < rules.HALF_WIDTH:
        return True
    ahead = dx * math.cos(body.yaw) + dz * math.sin(body.yaw)
    if ahead < apart * _EDGE_OF_VIEW or distance(body, other) > SIGHT:
        return False
    return reach(heights, body, dx / apart, dz / apart, (other.y - body.y) / apart, apart) >= apart


@compiled
def observe(
    heights: Array,
    bodies: Array,
    steps: Array,
    step_types: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """For the games from `start` up to `stop`."""
    for game in range(start, stop):
        for agent_index in range(NUM_AGENTS):
            if step_types[game, agent_index] != ABSENT:
                seen = out[game, agent_index]
                _own(bodies[game, agent_index], agent_index, seen[rules.OWN :])
                _rays(heights[game], bodies[game], agent_index, seen[rules.VISION :])
                in_view = _others(
                    heights[game], bodies[game], agent_index, seen[rules.OTHERS : rules.GAME]
                )
                _game(
                    heights[game],
                    bodies[game],
                    agent_index,
                    steps[game],
                    in_view,
                    seen[rules.GAME :],
                )


@compiled
def _own(body: Any, agent_index: int, out: Array) -> None:
    out[0], out[1], out[2] = 2 * body.x / SIZE - 1, body.y / _HEIGHT_UNIT, 2 * body.z / SIZE - 1
    out[3], out[4] = body.yaw / math.pi, body.speed / rules.SEEKER_SPEED
    out[5], out[6] = body.is_on_ground, agent_index == SEEKER


@compiled
def _rays(heights: Array, bodies: Array, agent_index: int, out: Array) -> None:
    body = bodies[agent_index]
    sin, cos = math.sin(body.yaw), math.cos(body.yaw)
    slope, most = math.tan(body.pitch), SIGHT * math.cos(body.pitch)
    for ray in range(rules.RAYS):
        dx, dz = (
            cos * _RAY_COS[ray] - sin * _RAY_SIN[ray],
            sin * _RAY_COS[ray] + cos * _RAY_SIN[ray],
        )
        nearest = reach(heights, body, dx, dz, slope, most)
        kind = rules.TERRAIN if nearest < most else rules.NOTHING
        for index in range(NUM_AGENTS):
            if index != agent_index and not bodies[index].is_caught:
                at = _meets(body, bodies[index], dx, dz, slope)
                if at < nearest:
                    nearest, kind = at, rules.SEEKER_SEEN if index == SEEKER else rules.HIDER_SEEN
        out[2 * ray], out[2 * ray + 1] = nearest / most, kind / rules.SEEKER_SEEN


@compiled
def _meets(body: Any, other: Any, dx: float, dz: float, slope: float) -> float:
    """Where a ray enters the other, taken as an upright cylinder."""
    x, z = other.x - body.x, other.z - body.z
    along, aside = x * dx + z * dz, x * dz - z * dx
    if along <= 0 or abs(aside) > rules.HALF_WIDTH:
        return math.inf
    at = max(0.0, along - math.sqrt(rules.HALF_WIDTH**2 - aside**2))
    return float(at) if 0 <= body.y + EYE + slope * at - other.y <= rules.HEIGHT else math.inf


@compiled
def _others(heights: Array, bodies: Array, agent_index: int, out: Array) -> int:
    """Each is ahead, right, up, distance, visible, role. Returns how many opponents are visible."""
    body, at, in_view = bodies[agent_index], 0, 0
    sin, cos = math.sin(body.yaw), math.cos(body.yaw)
    out[:] = 0
    for index in range(NUM_AGENTS):
        other = bodies[index]
        if index == agent_index:
            continue
        if not other.is_caught:
            is_visible, is_opponent = sees(heights, body, other), SEEKER in (agent_index, index)
            if is_visible or not is_opponent:
                x, z = (other.x - body.x) / _NEAR_UNIT, (other.z - body.z) / _NEAR_UNIT
                out[at], out[at + 1] = x * cos + z * sin, z * cos - x * sin
                out[at + 2], out[at + 3] = (
                    (other.y - body.y) / _NEAR_UNIT,
                    distance(body, other) / SIGHT,
                )
            out[at + 4], out[at + 5] = is_visible, 1 if index == SEEKER else -1
            in_view += is_visible and is_opponent
        at += rules.OTHER_SIZE
    return in_view


@compiled
def _game(
    heights: Array, bodies: Array, agent_index: int, steps: int, in_view: int, out: Array
) -> None:
    caught, held = 0, 0
    for index in range(1, NUM_AGENTS):
        caught += bodies[index].is_caught
        if agent_index in (SEEKER, index) and not bodies[index].is_caught:
            held = max(held, bodies[index].held_frames)
    out[0] = steps >= rules.COUNTDOWN_STEPS
    out[1] = max(0, 1 - steps / rules.COUNTDOWN_STEPS)
    out[2] = 1 - steps / rules.STEPS
    out[3], out[4] = caught / (NUM_AGENTS - 1), bodies[agent_index].is_caught
    out[5] = agent_index != SEEKER and sees(heights, bodies[SEEKER], bodies[agent_index])
    out[6], out[7] = in_view / (NUM_AGENTS - 1), held / rules.CATCH_FRAMES
