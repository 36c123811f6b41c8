"""Steps PettingZoo parallel environments in turn. Each place has one for each stage it plays."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rollcast.emulators.adapters import gym_spaces, policy_mapping
from rollcast.emulators.adapters.agent_slots import (
    AgentSlots,
    AgentStep,
    Layout,
    MultiAgentStep,
    gather,
)
from rollcast.emulators.adapters.base import arguments_by_stage, draw_stage
from rollcast.emulators.pool import Begun, Event, Move, Over, StepType
from rollcast.emulators.rendering import Frames, frame_of
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spaces import ActionCodec, Leaf
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.records import Array

_SPARE_SEATS = 256  # in an environment that does not say who may join
_MAX_IDLE_STEPS = 10_000  # in a row, in which no agent of a game is observed


class GameList:
    def __init__(
        self, config: Config, count: int, make: Callable[[dict[str, Any]], Any], first: Any
    ) -> None:
        """`first` is an environment of the first stage."""
        self._make, self._arguments = make, arguments_by_stage(config)
        # By place, and by the first stage with the same arguments.
        self._envs: dict[tuple[int, int], Any] = {(0, 0): first}
        samples = [self._env(0, stage) for stage in range(len(self._arguments))]
        agents = _agents_of(samples, config)
        self.spec = policy_mapping.spec_of(agents, config, _state_of(first))
        self.seats = len(agents) + (0 if hasattr(first, "possible_agents") else _SPARE_SEATS)
        self.size = count * self.seats
        counts_wins = len(self.spec.sides) > 1 or bool(config.curriculum.stages)
        self._layout = Layout(self.spec, self.seats, counts_wins=counts_wins)
        self._side_of = functools.partial(policy_mapping.side_of, config=config)
        self._own = {side: ActionCodec(own.action).own for side, own in self.spec.sides.items()}
        self._wants_state = any(own.state for own in self.spec.policies.values())
        self._random = np.random.default_rng()
        self._seeded: set[int] = set()
        self._games: dict[int, tuple[Any, AgentSlots]] = {}
        self._idle_steps: Counter[int] = Counter()  # by place

    def reset(self, seed: int | None, course: StageWeights) -> list[Event]:
        if seed is not None:
            self._random, self._seeded = np.random.default_rng(seed), set()
        return self.restart(range(self.size // self.seats), course)

    def step(self, moves: Sequence[Move], course: StageWeights) -> list[Event]:
        actions: dict[int, Array] = {}
        for slots, chosen in moves:
            actions.update(zip(slots.tolist(), chosen, strict=True))
        entries: list[AgentStep] = []
        for place, (env, table) in self._games.items():
            acting = table.acting.items()
            named = {agent: self._own[own.side](actions[own.slot]) for agent, own in acting}
            self._idle_steps[place] = 0 if named else self._idle_steps[place] + 1
            if self._idle_steps[place] > _MAX_IDLE_STEPS:
                raise UserError(
                    f"env.id: {list(table.playing)!r:.200} have had no observation for "
                    f"{_MAX_IDLE_STEPS} steps. Remove an agent from env.agents when it ends."
                )
            scene = self._scene(env, table, *_five(env.step(named)))
            _require_known_rewards(env, table, scene)
            entries += table.take(scene)
        over = [place for place, (_, table) in self._games.items() if not table.playing]
        ends = [Over(place=place, is_whole=True) for place in over]
        return [*gather(entries), *ends, *self.restart(over, course)]

    def render(self, places: Sequence[int]) -> Frames:
        envs = [self._games[place][0] for place in places]
        return list(map(frame_of, envs)), getattr(envs[0], "metadata", {})

    def close(self) -> None:
        for env in self._envs.values():
            if hasattr(env, "close"):
                env.close()

    def _env(self, place: int, stage: int) -> Any:
        key = place, self._arguments.index(self._arguments[stage])
        if key not in self._envs:
            self._envs[key] = self._make(self._arguments[stage])
        return self._envs[key]

    def restart(self, places: Sequence[int], course: StageWeights) -> list[Event]:
        begun, entries = [], []
        for place in places:
            stage = draw_stage(course, len(self._arguments), self._random)
            env, table = self._env(place, stage), AgentSlots(self._layout, place, self._side_of)
            seed = None if id(env) in self._seeded else int(self._random.integers(2**31))
            self._seeded.add(id(env))
            entries += table.take(self._scene(env, table, _observations(env.reset(seed=seed))))
            if not table.playing:
                raise UserError("env.id: after reset(), no agent in env.agents has an observation.")
            self._games[place] = env, table
            begun.append(Begun(place=place, stage=stage))
        return [*begun, *gather(entries)]

    def _scene(
        self,
        env: Any,
        table: AgentSlots,
        observations: Mapping[Any, Any],
        rewards: Mapping[Any, Any] | None = None,
        terminated: Mapping[Any, Any] | None = None,
        truncated: Mapping[Any, Any] | None = None,
        infos: Mapping[Any, Any] | None = None,
    ) -> MultiAgentStep:
        endings = {agent: StepType.TRUNCATED for agent, flag in (truncated or {}).items() if flag}
        endings |= {
            agent: StepType.TERMINATED for agent, flag in (terminated or {}).items() if flag
        }
        alive = set(env.agents)
        if not alive and StepType.TRUNCATED in endings.values():
            # The time limit holds for those too whose turn it was not.
            unseen = table.playing.keys() - observations.keys()
            endings = dict.fromkeys(unseen, StepType.TRUNCATED) | endings
        # This leaves out keys that are no agents, and ends one that has left env.agents unflagged.
        endings = dict.fromkeys(observations.keys() - alive, StepType.TERMINATED) | endings
        state = env.state() if self._wants_state else None
        return MultiAgentStep(observations, rewards or {}, endings, infos or {}, state, alive)


def _require_known_rewards(env: Any, table: AgentSlots, scene: MultiAgentStep) -> None:
    """Rewards may leave an agent out. If they name a stranger instead, that is a slip."""
    unpaid = table.playing.keys() - scene.rewards.keys()
    if not (unpaid and hasattr(env, "possible_agents")):
        return
    if strangers := scene.rewards.keys() - {*env.possible_agents, *scene.alive, *table.playing}:
        raise UserError(
            f"env.id: step() gives a reward to {min(map(repr, strangers)):.80}, which is not in "
            f"possible_agents, and none to {min(map(repr, unpaid)):.80}."
        )


def _agents_of(samples: Sequence[Any], config: Config) -> dict[str, PolicySpec]:
    """Those of every stage."""
    agents: dict[str, PolicySpec] = {}
    for stage, env in enumerate(samples):
        if not hasattr(env, "possible_agents"):
            env.reset()
        for agent in env.possible_agents if hasattr(env, "possible_agents") else env.agents:
            own = gym_spaces.describe(env.observation_space(agent), env.action_space(agent))
            if difference := agents.setdefault(str(agent), own).difference(own):
                raise UserError(
                    f"The stage {config.curriculum.names[stage]} changes a space: {difference}. "
                    "Every stage must keep the spaces of the first."
                )
    if not agents:
        raise UserError("env.id: the environment has no possible_agents. List them.")
    return agents


def _state_of(env: Any) -> Leaf | None:
    space = getattr(env, "state_space", None)
    return gym_spaces.leaf_of(space) if isinstance(space, spaces.Box) else None


def _observations(result: Any) -> Mapping[Any, Any]:
    if isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[0], Mapping):
        return result[0]
    raise _old_api("reset() does not return (observations, infos)")


def _five(result: Any) -> Sequence[Any]:
    if isinstance(result, tuple | list) and len(result) == 5:
        return result
    raise _old_api("step() does not return five dicts")


def _old_api(symptom: str) -> UserError:
    return UserError(f"env.id: {symptom}. Port it to the parallel API of PettingZoo 1.24 or later.")
