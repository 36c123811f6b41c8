"""Walking, jumping and catching, and the rewards. Time is counted in frames alone. Compiled."""

import math
from typing import Any

from rollcast.emulators.worlds.compiling import compiled
from rollcast.emulators.worlds.hide_and_seek import rules
from rollcast.emulators.worlds.hide_and_seek.rules import (
    FRAME,
    HALF_WIDTH,
    NUM_AGENTS,
    SEEKER,
    SIZE,
)
from rollcast.emulators.worlds.hide_and_seek.vision import distance, sees
from rollcast.emulators.worlds.world import ABSENT, MIDDLE, TERMINATED
from rollcast.shared.records import Array


@compiled
def advance(heights: Array, bodies: Array, steps: Array, actions: Array, step_types: Array) -> None:
    """One step in every game."""
    for game in range(len(bodies)):
        ground, own, is_seeking = heights[game], bodies[game], steps[game] >= rules.COUNTDOWN_STEPS
        for agent_index in range(NUM_AGENTS):
            step_types[game, agent_index] = (
                MIDDLE if step_types[game, agent_index] <= MIDDLE else ABSENT
            )
        for _ in range(rules.STEP_FRAMES):
            if is_seeking:
                _move(ground, own[SEEKER], actions[game, SEEKER], rules.SEEKER_SPEED)
            for agent_index in range(1, NUM_AGENTS):
                if not own[agent_index].is_caught:
                    _move(ground, own[agent_index], actions[game, agent_index], rules.HIDER_SPEED)
                    if is_seeking:
                        _hold(ground, own[SEEKER], own[agent_index])
        steps[game] += 1
        _judge(ground, own, step_types[game], steps[game] >= rules.STEPS)


@compiled
def floor_at(heights: Array, x: float, z: float) -> float:
    """The highest block under a body there."""
    if not (HALF_WIDTH <= x < SIZE - HALF_WIDTH and HALF_WIDTH <= z < SIZE - HALF_WIDTH):
        return math.inf
    left, right = int(x - HALF_WIDTH), int(x + HALF_WIDTH)
    far, near = int(z - HALF_WIDTH), int(z + HALF_WIDTH)
    return float(
        max(heights[left, far], heights[left, near], heights[right, far], heights[right, near])
    )


@compiled
def _move(heights: Array, body: Any, action: Array, top_speed: float) -> None:
    turned = body.yaw + action[rules.TURN] * rules.TURN_SPEED * FRAME
    body.yaw = (turned + math.pi) % (2 * math.pi) - math.pi
    body.pitch = action[rules.LOOK] * rules.MAX_PITCH
    ahead, right = action[rules.FORWARD], action[rules.STRAFE]
    stride = top_speed * FRAME / max(1.0, math.sqrt(ahead * ahead + right * right))
    sin, cos = math.sin(body.yaw), math.cos(body.yaw)
    dx, dz = stride * (ahead * cos - right * sin), stride * (ahead * sin + right * cos)
    # One axis at a time, so that a body slides along a wall.
    dx *= floor_at(heights, body.x + dx, body.z) <= body.y
    body.x += dx
    dz *= floor_at(heights, body.x, body.z + dz) <= body.y
    body.z += dz
    body.speed = math.sqrt(dx * dx + dz * dz) / FRAME

    if body.is_on_ground and action[rules.JUMP] > 0.5:
        body.rising = rules.JUMP_SPEED
    body.y += (body.rising - rules.GRAVITY * FRAME / 2) * FRAME
    body.rising -= rules.GRAVITY * FRAME
    floor = floor_at(heights, body.x, body.z)
    body.is_on_ground = body.y <= floor
    if body.is_on_ground:
        body.y, body.rising = floor, 0.0


@compiled
def _hold(heights: Array, seeker: Any, hider: Any) -> None:
    is_held = distance(seeker, hider) <= rules.CATCH_DISTANCE and sees(heights, seeker, hider)
    hider.held_frames = hider.held_frames + 1 if is_held else 0
    hider.is_caught = hider.held_frames >= rules.CATCH_FRAMES


@compiled
def _judge(heights: Array, bodies: Array, step_types: Array, is_time_up: bool) -> None:
    """The clock is observed, so running out of time is an ending like any other."""
    seeker, caught, nearest = bodies[SEEKER], 0, rules.SIGHT
    seeker.reward = -0.001
    for agent_index in range(1, NUM_AGENTS):
        hider = bodies[agent_index]
        caught += hider.is_caught
        if step_types[agent_index] == ABSENT:
            continue
        is_seen, apart = sees(heights, seeker, hider), distance(seeker, hider)
        if is_seen:
            seeker.reward += 0.01
            nearest = min(nearest, apart)
        hider.reward = -0.001 + (-0.2 if is_seen else 0.2)
        if sees(heights, hider, seeker):
            hider.reward += 0.01 * max(0.0, apart - 2) / 30
        if hider.is_caught or is_time_up:
            hider.reward += -50 if hider.is_caught else 50
            step_types[agent_index] = TERMINATED
    seeker.reward += 0.005 * (rules.SIGHT - nearest) / rules.SIGHT
    if caught == NUM_AGENTS - 1 or is_time_up:
        seeker.reward += 100 if caught == NUM_AGENTS - 1 else 50 * caught if caught else -10
        step_types[SEEKER] = TERMINATED
