"""Maps one environment's named agents to slots, and gives each exactly one last step."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rollcast.emulators.adapters.action_masks import MaskReader, mask_in
from rollcast.emulators.corrections import correction_in
from rollcast.emulators.info import numeric_info, require_outcome
from rollcast.emulators.pool import TERMINATED_UNSEEN, NumericInfo, StepType, Timesteps, reward_of
from rollcast.shared.config.schema import EnvSettings
from rollcast.shared.data.spaces import ArrayCodec, ObservationCodec, SpaceMismatch
from rollcast.shared.data.spec import STATE, Spec
from rollcast.shared.records import Array


@dataclass(frozen=True)
class MultiAgentStep:
    """What an environment returns from a reset or a step, by agent.

    An agent with no observation has ended, unless it is `alive`: then it waits for its next turn.
    """

    observations: Mapping[Any, Any]
    rewards: Mapping[Any, Any] = field(default_factory=dict)
    endings: Mapping[Any, StepType] = field(default_factory=dict)
    infos: Mapping[Any, Any] = field(default_factory=dict)
    state: Any = None
    alive: Collection[Any] = ()


class AgentStep(NamedTuple):
    side: str
    slot: int
    step_type: int  # a StepType, or TERMINATED_UNSEEN
    reward: float
    observation: Array
    info: NumericInfo
    correction: Array | None = None


class Layout:
    """The spaces and number of slots that all the environments of a pool share."""

    def __init__(
        self, spec: Spec, settings: EnvSettings, agents_per_env: int, *, counts_wins: bool
    ) -> None:
        self.agents_per_env, self.counts_wins = agents_per_env, counts_wins
        self.sides, self.seats = spec.sides, list(spec.seats)
        self._masks = {name: MaskReader(own, settings) for name, own in self.sides.items()}
        self._codecs = {name: ObservationCodec(own.observation) for name, own in self.sides.items()}
        self.actions = {name: own.action_layout for name, own in self.sides.items()}
        self._dtypes = {name: own.dtype for name, own in self.sides.items()}
        self._states = {
            name: ArrayCodec("state()", own.state) for name, own in self.sides.items() if own.state
        }

    def flatten(self, side: str, agent: Hashable, env_step: MultiAgentStep) -> Array:
        observation, state = env_step.observations[agent], env_step.state
        flat = self._codecs[side].fill(np.empty(1, self._dtypes[side]), observation)
        has_ended = agent in env_step.endings
        self._masks[side].read(flat, mask_in(env_step.infos.get(agent)), has_ended=has_ended)
        if not has_ended:
            self._masks[side].require_a_choice(flat)
        if side in self._states:
            try:
                self._states[side].fill(flat[STATE], np.reshape(state, flat[STATE].shape))
            except SpaceMismatch:
                raise
            except (TypeError, ValueError) as error:
                raise SpaceMismatch(f"state() does not fit state_space ({error})") from None
        return flat


class AgentSlots:
    def __init__(
        self,
        layout: Layout,
        env_index: int,
        side_of: Callable[[Any], str],
        vanish_reward: float = 0.0,
    ) -> None:
        self._layout, self._side_of, self._vanish_reward = layout, side_of, vanish_reward
        self._slots = range(
            env_index * layout.agents_per_env, (env_index + 1) * layout.agents_per_env
        )
        self.playing: dict[Hashable, AgentStep] = {}  # each agent's latest
        self._earned: dict[Hashable, float] = {}  # by those who wait, since they last acted

    @property
    def acting(self) -> dict[Hashable, AgentStep]:
        """The agents that must act now."""
        return {agent: own for agent, own in self.playing.items() if agent not in self._earned}

    def take(self, env_step: MultiAgentStep) -> list[AgentStep]:
        """The steps of the agents whose action has had its result, and then of those that join."""
        # Some games go on listing an agent that has ended.
        new = [a for a in env_step.observations if not (a in self.playing or a in env_step.endings)]
        stepped = []
        for agent, last in list(self.playing.items()):
            if agent_step := self._step(agent, last, env_step):
                stepped.append(agent_step)
                self.playing[agent] = agent_step
                if agent_step.step_type != StepType.MIDDLE:
                    del self.playing[agent]
        return [*stepped, *(self._join(agent, env_step) for agent in new)]

    def _step(self, agent: Hashable, last: AgentStep, env_step: MultiAgentStep) -> AgentStep | None:
        """None while the agent waits."""
        is_seen = agent in env_step.observations
        is_there = is_seen or agent in env_step.alive
        step_type: int = env_step.endings.get(
            agent, StepType.MIDDLE if is_there else StepType.TERMINATED
        )
        reward = reward_of(env_step.rewards.get(agent, 0 if is_there else self._vanish_reward))
        reward += self._earned.pop(agent, 0)
        if step_type == StepType.MIDDLE and not is_seen:
            self._earned[agent] = reward
            return None
        try:
            observation = self._flatten(agent, last.side, env_step) if is_seen else last.observation
        except SpaceMismatch:
            if step_type != StepType.TERMINATED:
                raise
            observation, step_type = np.zeros_like(last.observation), TERMINATED_UNSEEN
        info = {}
        if step_type != StepType.MIDDLE:
            if self._layout.counts_wins:
                require_outcome(env_step.infos.get(agent), f"for the agent {agent!r:.80}, info")
            info = numeric_info(env_step.infos.get(agent))
        correction = correction_in(env_step.infos.get(agent), self._layout.actions[last.side])
        return AgentStep(last.side, last.slot, step_type, reward, observation, info, correction)

    def _join(self, agent: Hashable, env_step: MultiAgentStep) -> AgentStep:
        side, taken = self._side_of(agent), {each.slot for each in self.playing.values()}
        if side not in self._layout.sides:
            known = ", ".join(self._layout.sides)
            raise SpaceMismatch(
                f"the agent {agent!r:.80} belongs to none of the policies ({known})"
            )
        slot = next((slot for slot in self._slots if slot not in taken), None)
        if str(agent) in self._layout.seats:
            slot = self._slots[self._layout.seats.index(str(agent))]
        if slot is None:
            raise SpaceMismatch(
                f"with {agent!r:.80}, there are over {len(self._slots)} agents at once"
            )
        self.playing[agent] = AgentStep(
            side, slot, StepType.FIRST, 0, self._flatten(agent, side, env_step), {}
        )
        return self.playing[agent]

    def _flatten(self, agent: Hashable, side: str, env_step: MultiAgentStep) -> Array:
        try:
            return self._layout.flatten(side, agent, env_step)
        except SpaceMismatch as error:
            raise SpaceMismatch(f"for the agent {agent!r:.80}, {error}") from None


def gather(agent_steps: Iterable[AgentStep]) -> list[Timesteps]:
    """Group steps by side. New agents come last, since one may take a slot just freed."""
    groups: dict[tuple[bool, str], list[AgentStep]] = defaultdict(list)
    for agent_step in agent_steps:
        groups[agent_step.step_type == StepType.FIRST, agent_step.side].append(agent_step)
    return [
        Timesteps(
            side,
            slots=np.array([each.slot for each in own]),
            step_types=np.array([each.step_type for each in own], np.uint8),
            rewards=np.array([each.reward for each in own], np.float64),
            observations=np.concatenate([each.observation for each in own]),
            infos={each.slot: each.info for each in own if each.step_type > StepType.MIDDLE},
            corrections={each.slot: each.correction for each in own if each.correction is not None},
        )
        for (_, side), own in sorted(groups.items())
    ]
