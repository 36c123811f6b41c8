"""Tanks as a world, and as an environment."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rollcast.emulators.pool import NumericInfo
from rollcast.emulators.worlds.tanks import drawing, layout, physics, rules, sensing
from rollcast.emulators.worlds.tanks.rules import MAX_AGENTS, TEAM
from rollcast.emulators.worlds.world import ABSENT, FIRST, MIDDLE
from rollcast.emulators.worlds.world_env import WorldEnv
from rollcast.shared.config.section import Real, Section, Whole
from rollcast.shared.protocol.league import OUTCOME
from rollcast.shared.records import Array

Side = Annotated[Real, Field(ge=rules.SMALLEST_ARENA, le=rules.LARGEST_ARENA)]

_START_FROM_CENTRE = 0.3  # of the arena's side
_START_SPACING = 90.0
_SETS = {
    "enemies": (TEAM, layout.OTHER_SIZE),
    "allies": (TEAM - 1, layout.OTHER_SIZE),
    "bullets": (rules.SEEN_BULLETS, 4),
}
_PLAIN = {"controller": (4,), "battle": (6,), "tank": (layout.OWN_SIZE,)}


class Settings(Section):
    blue: Whole = Field(default=2, ge=1, le=TEAM)
    red: Whole = Field(default=2, ge=1, le=TEAM)
    arena: Side | tuple[Side, Side] = (rules.SMALLEST_ARENA, rules.LARGEST_ARENA)
    aim_shaping: Real = Field(default=1.0, ge=0, le=100)


class TanksWorld:
    agents: ClassVar[tuple[str, ...]] = tuple(
        f"{team}-{n}" for team in ("blue", "red") for n in range(TEAM)
    )
    steps_per_second: ClassVar[float] = 1 / rules.DECISION

    def __init__(self, games: int) -> None:
        parts: dict[str, Any] = {name: _box(shape) for name, shape in (_PLAIN | _SETS).items()}
        parts |= {f"{name}_mask": spaces.MultiBinary(shape[0]) for name, shape in _SETS.items()}
        self.observation_space: spaces.Space[Any] = spaces.Dict(parts)
        self.action_space: spaces.Box = spaces.Box(-1, 1, (4,))
        self.state_space = _box((MAX_AGENTS * layout.OWN_SIZE,))

        self.battles = np.zeros(games, rules.BATTLE)
        self.tanks = np.zeros((games, MAX_AGENTS), rules.TANK)
        self.bullets = np.zeros((games, MAX_AGENTS, rules.MAGAZINE), rules.BULLET)
        self.step_types: Array = np.full((games, MAX_AGENTS), ABSENT, np.uint8)
        self.rewards: Array = self.tanks["reward"]
        seen = {
            name: np.zeros((games, MAX_AGENTS, *own.shape), own.dtype)
            for name, own in parts.items()
        }
        self.observations: Any = seen
        self._senses = sensing.Senses(*(seen[name] for name in sensing.Senses._fields))

    def agent_indices_under(self, settings: Settings) -> list[int]:
        return [*range(settings.blue), *range(TEAM, TEAM + settings.red)]

    def begin(self, game: int, settings: Settings, random: np.random.Generator) -> None:
        """The teams line up opposite each other, with hulls and turrets turned at random."""
        sides = np.broadcast_to(settings.arena, 2)
        arena, axis = random.uniform(*sorted(sides)), random.uniform(0, 2 * math.pi)
        self.battles[game] = (arena, settings.aim_shaping, 0, rules.NOBODY)
        self.tanks[game], self.bullets[game], self.step_types[game] = 0, 0, ABSENT
        agent_indices, tanks = np.array(self.agent_indices_under(settings)), self.tanks[game]
        is_red = agent_indices >= TEAM
        along = _START_FROM_CENTRE * arena * np.where(is_red, 1, -1)
        middle = (np.where(is_red, settings.red, settings.blue) - 1) / 2
        places = (along + 1j * _START_SPACING * (agent_indices % TEAM - middle)) * np.exp(1j * axis)
        tanks["x"][agent_indices], tanks["y"][agent_indices] = (
            arena / 2 + places.real,
            arena / 2 + places.imag,
        )
        for angle in ("heading", "turret"):
            tanks[angle][agent_indices] = random.uniform(-math.pi, math.pi, len(agent_indices))
        tanks["radius"][agent_indices] = random.uniform(*rules.RADII, len(agent_indices))
        tanks["health"][agent_indices], self.step_types[game, agent_indices] = 1, FIRST
        self.observations["controller"][game] = 0
        self.look(game, game + 1)

    def step(self, actions: Array, progress: float) -> None:
        shaping = max(0.0, 1 - progress / rules.SHAPING_ENDS)
        physics.advance(self.battles, self.tanks, self.bullets, actions, self.step_types, shaping)
        self.observations["controller"][...] = actions
        self.look(0, len(self.battles))

    def look(self, start: int, stop: int) -> None:
        sensing.sense(
            self.battles, self.tanks, self.bullets, self.step_types, self._senses, start, stop
        )

    def info(self, game: int, agent_index: int) -> NumericInfo:
        tank, battle = self.tanks[game, agent_index], self.battles[game]
        info = {name: float(tank[name]) for name in ("shots", "hits", "kills")}
        info["survival_seconds"] = float(battle["decisions"] * rules.DECISION)
        if battle["winner"] != rules.NOBODY:
            info[OUTCOME] = 1.0 if battle["winner"] == agent_index // TEAM else -1.0
        elif not (self.step_types[game] == MIDDLE).any():
            info[OUTCOME] = 0.0
        return info

    def state(self) -> Array:
        state = np.zeros((len(self.battles), MAX_AGENTS, layout.OWN_SIZE), np.float32)
        sensing.survey(self.battles, self.tanks, state)
        return state.reshape(len(state), -1)

    def draw(self, game: int) -> Array:
        return drawing.draw(self.battles[game], self.tanks[game], self.bullets[game])


class Tanks(WorldEnv):
    world_type = TanksWorld
    settings_type = Settings


def _box(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, shape)
