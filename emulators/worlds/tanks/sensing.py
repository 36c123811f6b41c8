"""What each tank observes. All but itself are given in its hull's frame: x ahead, y right."""

import math
from typing import Any, NamedTuple

import numpy as np

from rollcast.emulators.worlds.compiling import compiled
from rollcast.emulators.worlds.tanks import layout, rules
from rollcast.emulators.worlds.tanks.rules import LENGTH_UNIT, MAX_AGENTS, TEAM, TOP_SPEED
from rollcast.emulators.worlds.world import ABSENT
from rollcast.shared.records import Array


class Senses(NamedTuple):
    """Each starts with the axes [game, agent]."""

    battle: Array
    tank: Array
    enemies: Array
    enemies_mask: Array
    allies: Array
    allies_mask: Array
    bullets: Array
    bullets_mask: Array


@compiled
def sense(
    battles: Array,
    tanks: Array,
    bullets: Array,
    step_types: Array,
    out: Senses,
    start: int,
    stop: int,
) -> None:
    """For the games from `start` up to `stop`."""
    nearness = np.empty(rules.SEEN_BULLETS)
    for game in range(start, stop):
        own, arena = tanks[game], battles[game].arena
        for agent_index in range(MAX_AGENTS):
            if step_types[game, agent_index] == ABSENT:
                continue
            ours, theirs = TEAM * (agent_index >= TEAM), TEAM * (agent_index < TEAM)
            battle = out.battle[game, agent_index]
            battle[0] = battle[1] = arena / rules.LARGEST_ARENA
            battle[2], battle[3] = _strength(own[ours : ours + TEAM])
            battle[4], battle[5] = _strength(own[theirs : theirs + TEAM])
            describe(own[agent_index], arena, out.tank[game, agent_index])
            _team(
                own,
                agent_index,
                theirs,
                out.enemies[game, agent_index],
                out.enemies_mask[game, agent_index],
            )
            _team(
                own,
                agent_index,
                ours,
                out.allies[game, agent_index],
                out.allies_mask[game, agent_index],
            )
            hostile, seen = bullets[game, theirs : theirs + TEAM], out.bullets[game, agent_index]
            _bullets(own[agent_index], hostile, seen, out.bullets_mask[game, agent_index], nearness)


@compiled
def survey(battles: Array, tanks: Array, out: Array) -> None:
    """Every living tank as it sees itself, for the global state."""
    for game in range(len(battles)):
        for agent_index in range(MAX_AGENTS):
            if tanks[game, agent_index].health > 0:
                describe(tanks[game, agent_index], battles[game].arena, out[game, agent_index])


@compiled
def describe(tank: Any, arena: float, out: Array) -> None:
    out[layout.HEALTH], out[layout.RADIUS] = tank.health, tank.radius / rules.RADII[1]
    out[layout.X], out[layout.Y] = 2 * tank.x / arena - 1, 2 * tank.y / arena - 1
    out[layout.VX], out[layout.VY] = tank.vx / TOP_SPEED, tank.vy / TOP_SPEED
    out[layout.HEADING_SIN], out[layout.HEADING_COS] = _sin_cos(tank.heading)
    out[layout.TURRET_SIN], out[layout.TURRET_COS] = _sin_cos(tank.turret)


@compiled
def _sin_cos(angle: float) -> tuple[float, float]:
    return math.sin(angle), math.cos(angle)


@compiled
def _turned(x: float, y: float, frame: tuple[float, float], unit: float) -> tuple[float, float]:
    """In the frame of the angle whose sine and cosine are given."""
    sin, cos = frame
    return (x * cos + y * sin) / unit, (y * cos - x * sin) / unit


@compiled
def _strength(team: Array) -> tuple[float, float]:
    """The share that is alive, and the mean health. An absent tank has no radius."""
    size, alive, health = 0, 0, 0.0
    for tank in team:
        size, alive, health = (
            size + (tank.radius > 0),
            alive + (tank.health > 0),
            health + tank.health,
        )
    return alive / size, health / size


@compiled
def _team(tanks: Array, agent_index: int, first: int, out: Array, mask: Array) -> None:
    tank, filled = tanks[agent_index], 0
    hull, turret = _sin_cos(tank.heading), _sin_cos(tank.heading + tank.turret)
    for index in range(first, first + TEAM):
        other = tanks[index]
        if index == agent_index or other.health <= 0:
            continue
        row, dx, dy = out[filled], other.x - tank.x, other.y - tank.y
        distance = max(1e-6, math.sqrt(dx * dx + dy * dy))
        row[layout.HEALTH], row[layout.RADIUS] = other.health, other.radius / rules.RADII[1]
        row[layout.X], row[layout.Y] = _turned(dx, dy, hull, LENGTH_UNIT)
        row[layout.VX], row[layout.VY] = _turned(other.vx, other.vy, hull, TOP_SPEED)
        heading = other.heading - tank.heading
        row[layout.HEADING_SIN], row[layout.HEADING_COS] = _sin_cos(heading)
        row[layout.TURRET_SIN], row[layout.TURRET_COS] = _sin_cos(heading + other.turret)
        row[layout.DISTANCE] = distance / LENGTH_UNIT
        row[layout.BEARING_COS], row[layout.BEARING_SIN] = _turned(dx, dy, turret, distance)
        filled += 1
    out[filled:], mask[:filled], mask[filled:] = 0, 1, 0


@compiled
def _bullets(tank: Any, hostile: Array, out: Array, mask: Array, nearness: Array) -> None:
    """The nearest of the enemy's."""
    hull, filled = _sin_cos(tank.heading), 0
    for magazine in hostile:
        for bullet in magazine:
            if not bullet.is_flying:
                continue
            dx, dy = bullet.x - tank.x, bullet.y - tank.y
            slot = filled if filled < len(out) else int(nearness.argmin())
            if filled == len(out) and -(dx * dx + dy * dy) < nearness[slot]:
                continue
            nearness[slot], filled = -(dx * dx + dy * dy), min(filled + 1, len(out))
            out[slot, 0], out[slot, 1] = _turned(dx, dy, hull, LENGTH_UNIT)
            out[slot, 2], out[slot, 3] = _turned(bullet.vx, bullet.vy, hull, rules.BULLET_SPEED)
    out[filled:], mask[:filled], mask[filled:] = 0, 1, 0
