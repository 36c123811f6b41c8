"""Moves tanks and bullets, and pays for what happens. Compiled."""

import math
from typing import Any

from rollcast.emulators.worlds.compiling import compiled
from rollcast.emulators.worlds.tanks import rules
from rollcast.emulators.worlds.tanks.rules import MAX_AGENTS, TEAM, TICK
from rollcast.emulators.worlds.world import ABSENT, MIDDLE, TERMINATED, TRUNCATED
from rollcast.shared.records import Array


@compiled
def advance(
    battles: Array, tanks: Array, bullets: Array, actions: Array, step_types: Array, shaping: float
) -> None:
    """One decision in every game."""
    for game in range(len(battles)):
        battle, own = battles[game], tanks[game]
        for agent_index in range(MAX_AGENTS):
            step_types[game, agent_index] = (
                MIDDLE if step_types[game, agent_index] <= MIDDLE else ABSENT
            )
            own[agent_index].reward = 0
        for _ in range(rules.DECISION_TICKS):
            for agent_index in range(MAX_AGENTS):
                if own[agent_index].health > 0:
                    _drive(own[agent_index], actions[game, agent_index])
                    _fire(
                        own[agent_index],
                        bullets[game, agent_index],
                        actions[game, agent_index, rules.SHOOT] > 0,
                    )
            _keep_apart(own, battle.arena)
            _fly(bullets[game], own, battle.arena)
        _judge(battle, own, step_types[game], shaping * battle.shaping)


@compiled
def wrapped(angle: float) -> float:
    return (angle + math.pi) % (2 * math.pi) - math.pi


@compiled
def _drive(tank: Any, action: Array) -> None:
    most = rules.ACCELERATION * TICK
    tank.speed += max(-most, min(most, action[rules.MOVE] * rules.TOP_SPEED - tank.speed))
    tank.heading = wrapped(tank.heading + action[rules.TURN] * rules.HULL_TURN * TICK)
    tank.turret = wrapped(tank.turret + action[rules.AIM] * rules.TURRET_TURN * TICK)
    tank.vx, tank.vy = tank.speed * math.cos(tank.heading), tank.speed * math.sin(tank.heading)
    tank.x += tank.vx * TICK
    tank.y += tank.vy * TICK


@compiled
def _fire(tank: Any, magazine: Array, wants_to: bool) -> None:
    tank.reloading = max(0, tank.reloading - 1)
    if wants_to and not tank.reloading:
        bullet, angle = magazine[tank.shots % len(magazine)], tank.heading + tank.turret
        across, down = math.cos(angle), math.sin(angle)
        bullet.x, bullet.y = tank.x + tank.radius * across, tank.y + tank.radius * down
        bullet.vx, bullet.vy = rules.BULLET_SPEED * across, rules.BULLET_SPEED * down
        bullet.is_flying = 1
        tank.reloading = rules.RELOAD_TICKS
        tank.shots += 1


@compiled
def _keep_apart(tanks: Array, arena: float) -> None:
    for agent_index in range(MAX_AGENTS):
        tank = tanks[agent_index]
        if tank.health <= 0:
            continue
        for other in tanks[agent_index + 1 :]:
            dx, dy, reach = other.x - tank.x, other.y - tank.y, tank.radius + other.radius
            if other.health > 0 and dx * dx + dy * dy < reach * reach:
                angle, push = math.atan2(dy, dx), (reach - math.hypot(dx, dy)) / 2
                tank.x -= push * math.cos(angle)
                tank.y -= push * math.sin(angle)
                other.x += push * math.cos(angle)
                other.y += push * math.sin(angle)
        x, y = (
            max(tank.radius, min(arena - tank.radius, tank.x)),
            max(tank.radius, min(arena - tank.radius, tank.y)),
        )
        tank.vx, tank.vy = tank.vx * (x == tank.x), tank.vy * (y == tank.y)
        tank.x, tank.y = x, y


@compiled
def _fly(bullets: Array, tanks: Array, arena: float) -> None:
    """A bullet moves less than a radius in a tick. An ally stops it, and is not hurt."""
    for owner in range(MAX_AGENTS):
        for bullet in bullets[owner]:
            if not bullet.is_flying:
                continue
            bullet.x += bullet.vx * TICK
            bullet.y += bullet.vy * TICK
            bullet.is_flying = 0 <= bullet.x <= arena and 0 <= bullet.y <= arena
            for agent_index in range(MAX_AGENTS):
                tank = tanks[agent_index]
                is_inside = (bullet.x - tank.x) ** 2 + (bullet.y - tank.y) ** 2 <= tank.radius**2
                if is_inside and agent_index != owner and tank.health > 0:
                    bullet.is_flying = 0
                    if agent_index // TEAM != owner // TEAM:
                        _hit(tanks[owner], tank)
                    break


@compiled
def _hit(shooter: Any, target: Any) -> None:
    target.health = max(0.0, target.health - rules.DAMAGE)
    is_fatal = target.health == 0
    shooter.hits += 1
    shooter.kills += is_fatal
    shooter.reward += rules.FOR_A_HIT + is_fatal * rules.FOR_A_KILL
    target.reward += rules.FOR_BEING_HIT + is_fatal * rules.FOR_DYING


@compiled
def _judge(battle: Any, tanks: Array, step_types: Array, shaping: float) -> None:
    battle.decisions += 1
    has_blue = has_red = False
    for agent_index in range(TEAM):
        has_blue |= tanks[agent_index].health > 0
        has_red |= tanks[TEAM + agent_index].health > 0
    battle.winner = rules.NOBODY if has_blue == has_red else int(has_red)
    for agent_index in range(MAX_AGENTS):
        tank = tanks[agent_index]
        if step_types[agent_index] == ABSENT:
            continue
        if battle.winner != rules.NOBODY:
            tank.reward += rules.FOR_THE_OUTCOME * (
                1 if agent_index // TEAM == battle.winner else -1
            )
        if tank.health <= 0 or not (has_blue and has_red):
            step_types[agent_index] = TERMINATED
            continue
        tank.reward += shaping * rules.FOR_BAD_AIM * _aim_error(tanks, agent_index) / math.pi
        if battle.decisions >= rules.MAX_DECISIONS:
            step_types[agent_index] = TRUNCATED


@compiled
def _aim_error(tanks: Array, agent_index: int) -> float:
    """From the turret to the nearest enemy."""
    tank, first = tanks[agent_index], TEAM * (agent_index < TEAM)
    nearest, to_x, to_y = math.inf, 0.0, 0.0
    for enemy in tanks[first : first + TEAM]:
        dx, dy = enemy.x - tank.x, enemy.y - tank.y
        if enemy.health > 0 and dx * dx + dy * dy < nearest:
            nearest, to_x, to_y = dx * dx + dy * dy, dx, dy
    return abs(wrapped(math.atan2(to_y, to_x) - tank.heading - tank.turret))
