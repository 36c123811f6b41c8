"""Hide-and-seek as a world, and as an environment."""

import math
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pydantic import Field

from rollcast.emulators.pool import NumericInfo
from rollcast.emulators.worlds.hide_and_seek import drawing, physics, rules, terrain, vision
from rollcast.emulators.worlds.hide_and_seek.rules import NUM_AGENTS, SEEKER, SIZE
from rollcast.emulators.worlds.world import ABSENT, FIRST, MIDDLE
from rollcast.emulators.worlds.world_env import WorldEnv
from rollcast.shared.config.section import Section, Whole
from rollcast.shared.protocol.league import OUTCOME
from rollcast.shared.records import Array

_BODY_STATE = 7


class Settings(Section):
    walls: Whole = Field(default=16, ge=0, le=100)


class HideAndSeekWorld:
    agents: ClassVar[tuple[str, ...]] = ("seeker-0", "hider-0", "hider-1")
    steps_per_second: ClassVar[float] = 1 / rules.STEP

    def __init__(self, games: int) -> None:
        shape = (rules.OBSERVATION_SIZE,)
        self.observation_space: spaces.Space[Any] = spaces.Box(-np.inf, np.inf, shape)
        lowest = np.where(np.arange(rules.ACTIONS) < rules.JUMP, -1, 0).astype(np.float32)
        self.action_space: spaces.Box = spaces.Box(lowest, np.ones_like(lowest))
        self.state_space: spaces.Box = spaces.Box(-np.inf, np.inf, (NUM_AGENTS * _BODY_STATE,))

        self.heights = np.zeros((games, SIZE, SIZE), np.int8)
        self.is_wall = np.zeros((games, SIZE, SIZE), bool)
        self.bodies = np.zeros((games, NUM_AGENTS), rules.BODY)
        self.steps = np.zeros(games, np.int64)
        self.step_types: Array = np.full((games, NUM_AGENTS), ABSENT, np.uint8)
        self.rewards: Array = self.bodies["reward"]
        self.observations: Any = np.zeros((games, NUM_AGENTS, *shape), np.float32)

    def agent_indices_under(self, settings: Settings) -> list[int]:
        return list(range(NUM_AGENTS))

    def begin(self, game: int, settings: Settings, random: np.random.Generator) -> None:
        """Each stands in the middle of a column of its own, anywhere but on a wall."""
        self.heights[game], self.is_wall[game] = terrain.generate(settings.walls, random)
        x, z = np.divmod(
            random.choice(np.flatnonzero(~self.is_wall[game]), NUM_AGENTS, False), SIZE
        )
        self.bodies[game], self.steps[game], self.step_types[game] = 0, 0, FIRST
        bodies = self.bodies[game]
        bodies["x"], bodies["y"], bodies["z"] = x + 0.5, self.heights[game, x, z], z + 0.5
        bodies["yaw"], bodies["is_on_ground"] = random.uniform(-math.pi, math.pi, NUM_AGENTS), True
        self.look(game, game + 1)

    def step(self, actions: Array, progress: float) -> None:
        physics.advance(self.heights, self.bodies, self.steps, actions, self.step_types)
        self.look(0, len(self.steps))

    def look(self, start: int, stop: int) -> None:
        arrays = (self.heights, self.bodies, self.steps, self.step_types, self.observations)
        vision.observe(*arrays, start, stop)

    def info(self, game: int, agent_index: int) -> NumericInfo:
        """The seeker wins by catching both. Its `caught` is the share that it has caught."""
        caught = self.bodies["is_caught"][game]
        share = float(caught[1:].mean())
        info = {"caught": share if agent_index == SEEKER else float(caught[agent_index])}
        info["survival_seconds"] = float(self.steps[game] * rules.STEP)
        if self.step_types[game, SEEKER] != MIDDLE:
            info[OUTCOME] = 1.0 if (share == 1) == (agent_index == SEEKER) else -1.0
        return info

    def state(self) -> Array:
        bodies = self.bodies
        place = [2 * bodies["x"] / SIZE - 1, bodies["y"] / SIZE, 2 * bodies["z"] / SIZE - 1]
        facing = [np.sin(bodies["yaw"]), np.cos(bodies["yaw"])]
        catch = [bodies["is_caught"], bodies["held_frames"] / rules.CATCH_FRAMES]
        return np.concatenate([*place, *facing, *catch], axis=1, dtype=np.float32)

    def draw(self, game: int) -> Array:
        rays = self.observations[game, SEEKER, rules.VISION : rules.OTHERS : 2]
        arrays = (self.heights[game], self.is_wall[game], self.bodies[game], rays)
        return drawing.draw(*arrays, int(self.steps[game]))


class HideAndSeek(WorldEnv):
    world_type = HideAndSeekWorld
    settings_type = Settings
