"""Steps PettingZoo environments in turn. Each index has one for each stage played."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from rollcast.emulators.adapters import gym_spaces, policy_mapping
from rollcast.emulators.adapters.action_masks import shows_mask, with_masks
from rollcast.emulators.adapters.agent_slots import (
    AgentSlots,
    AgentStep,
    Layout,
    MultiAgentStep,
    gather,
)
from rollcast.emulators.adapters.base import arguments_by_stage, draw_stage
from rollcast.emulators.adapters.pettingzoo_aec import TurnBased
from rollcast.emulators.adapters.single_agent import SoloGame
from rollcast.emulators.pool import Begun, Event, Move, Over, StepType
from rollcast.emulators.rendering import Frames, frame_of, text_of
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spaces import Leaf
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.records import Array

_SPARE_SLOTS = 256  # in an environment that does not say who may join
_MAX_IDLE_STEPS = 10_000  # in a row, in which no agent of a game is observed


class GameList:
    def __init__(
        self, config: Config, count: int, make: Callable[[dict[str, Any]], Any], first: Any
    ) -> None:
        """`first` is an environment of the first stage."""
        self._make, self._arguments = make, arguments_by_stage(config)
        # By env index, and by the first stage with the same arguments.
        self._envs: dict[tuple[int, int], Any] = {(0, 0): first}
        samples = [self._env(0, stage) for stage in range(len(self._arguments))]
        agents = _agents_of(samples, config)
        is_turn_based = isinstance(first, TurnBased)
        self.spec = policy_mapping.spec_of(
            agents, config, _state_of(first), has_seats=is_turn_based
        )
        self.agents_per_env = len(agents) + (
            0 if hasattr(first, "possible_agents") else _SPARE_SLOTS
        )
        self.size = count * self.agents_per_env
        counts_wins = len(self.spec.roles) > 1 or bool(config.curriculum.stages)
        self._layout = Layout(self.spec, config.env, self.agents_per_env, counts_wins=counts_wins)
        self._config = config
        self._own = {side: own.action_layout.own for side, own in self.spec.sides.items()}
        self._wants_state = any(own.state for own in self.spec.policies.values())
        self._random = np.random.default_rng()
        self._seeded: set[int] = set()
        self._games: dict[int, tuple[Any, AgentSlots]] = {}
        self._idle_steps: Counter[int] = Counter()  # by env index

    def reset(self, seed: int | None, stage_weights: StageWeights) -> list[Event]:
        if seed is not None:
            self._random, self._seeded = np.random.default_rng(seed), set()
        return self.restart(range(self.size // self.agents_per_env), stage_weights)

    def step(self, moves: Sequence[Move], stage_weights: StageWeights) -> list[Event]:
        actions: dict[int, Array] = {}
        for slots, chosen in moves:
            actions.update(zip(slots.tolist(), chosen, strict=True))
        agent_steps: list[AgentStep] = []
        for env_index, (env, agent_slots) in self._games.items():
            acting = agent_slots.acting.items()
            named = {agent: self._own[own.side](actions[own.slot]) for agent, own in acting}
            self._idle_steps[env_index] = 0 if named else self._idle_steps[env_index] + 1
            if self._idle_steps[env_index] > _MAX_IDLE_STEPS:
                raise UserError(
                    f"env.id: {list(agent_slots.playing)!r:.200} have had no observation for "
                    f"{_MAX_IDLE_STEPS} steps. Remove an agent from env.agents when it ends."
                )
            env_step = self._env_step(env, agent_slots, *_five(env.step(named)))
            _require_known_rewards(env, agent_slots, env_step)
            agent_steps += agent_slots.take(env_step)
        over = [
            env_index
            for env_index, (_, agent_slots) in self._games.items()
            if not agent_slots.playing
        ]
        return [*gather(agent_steps), *map(self._over, over), *self.restart(over, stage_weights)]

    def render(self, env_indices: Sequence[int]) -> Frames:
        envs = [self._games[env_index][0] for env_index in env_indices]
        return list(map(frame_of, envs)), getattr(envs[0], "metadata", {})

    def render_text(self) -> str:
        """The first game, or nothing if it cannot be shown so."""
        return text_of(self._games[0][0])

    def close(self) -> None:
        for env in self._envs.values():
            if hasattr(env, "close"):
                env.close()

    def _side_of(self, agent: object) -> str:
        return self.spec.seats.get(str(agent)) or policy_mapping.side_of(agent, self._config)

    def _over(self, env_index: int) -> Over:
        env, _ = self._games[env_index]
        outcomes = env.outcomes() if isinstance(env, TurnBased) else {}
        return Over(env_index=env_index, is_whole=True, outcomes=outcomes)

    def _env(self, env_index: int, stage: int) -> Any:
        key = env_index, self._arguments.index(self._arguments[stage])
        if key not in self._envs:
            self._envs[key] = self._make(self._arguments[stage])
        return self._envs[key]

    def restart(self, env_indices: Sequence[int], stage_weights: StageWeights) -> list[Event]:
        begun, agent_steps = [], []
        for env_index in env_indices:
            stage = draw_stage(stage_weights, len(self._arguments), self._random)
            env, agent_slots = (
                self._env(env_index, stage),
                AgentSlots(self._layout, env_index, self._side_of),
            )
            seed = None if id(env) in self._seeded else int(self._random.integers(2**31))
            self._seeded.add(id(env))
            observations, infos = _two(env.reset(seed=seed))
            env_step = self._env_step(env, agent_slots, observations, infos=infos)
            agent_steps += agent_slots.take(env_step)
            if not agent_slots.playing:
                raise UserError("env.id: after reset(), no agent in env.agents has an observation.")
            self._games[env_index] = env, agent_slots
            begun.append(Begun(env_index=env_index, stage=stage))
        return [*begun, *gather(agent_steps)]

    def _env_step(
        self,
        env: Any,
        agent_slots: AgentSlots,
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
            unseen = agent_slots.playing.keys() - observations.keys()
            endings = dict.fromkeys(unseen, StepType.TRUNCATED) | endings
        # This leaves out keys that are no agents, and ends one that has left env.agents unflagged.
        endings = dict.fromkeys(observations.keys() - alive, StepType.TERMINATED) | endings
        state = env.state() if self._wants_state else None
        return MultiAgentStep(observations, rewards or {}, endings, infos or {}, state, alive)


def _require_known_rewards(env: Any, agent_slots: AgentSlots, env_step: MultiAgentStep) -> None:
    """Rewards may leave an agent out, but naming an unknown agent instead is a mistake."""
    unpaid = agent_slots.playing.keys() - env_step.rewards.keys()
    if not (unpaid and hasattr(env, "possible_agents")):
        return
    if strangers := env_step.rewards.keys() - {
        *env.possible_agents,
        *env_step.alive,
        *agent_slots.playing,
    }:
        raise UserError(
            f"env.id: step() gives a reward to {min(map(repr, strangers)):.80}, which is not in "
            f"possible_agents, and none to {min(map(repr, unpaid)):.80}."
        )


def _agents_of(samples: Sequence[Any], config: Config) -> dict[str, PolicySpec]:
    """The spaces of every agent that appears in any stage."""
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
    is_given = functools.cache(lambda: _gives_masks(samples[0], config))
    return {agent: with_masks(own, config.env, is_given) for agent, own in agents.items()}


def _gives_masks(env: Any, config: Config) -> bool:
    if isinstance(env, SoloGame) and env.action_masks:
        return True

    def infos_of_reset() -> Iterable[object]:
        _, infos = _two(env.reset(seed=0))
        by_agent: Mapping[Any, object] = env.infos if isinstance(env, TurnBased) else infos or {}
        return by_agent.values()

    return shows_mask(config.env, infos_of_reset)


def _state_of(env: Any) -> Leaf | None:
    space = getattr(env, "state_space", None)
    return gym_spaces.leaf_of(space) if isinstance(space, spaces.Box) else None


def _two(result: Any) -> Sequence[Any]:
    if isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[0], Mapping):
        return result
    raise _old_api("reset() does not return (observations, infos)")


def _five(result: Any) -> Sequence[Any]:
    if isinstance(result, tuple | list) and len(result) == 5:
        return result
    raise _old_api("step() does not return five dicts")


def _old_api(symptom: str) -> UserError:
    return UserError(f"env.id: {symptom}. Port it to the parallel API of PettingZoo 1.24 or later.")
