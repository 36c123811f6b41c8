"""Adapts single-agent Gymnasium environments to the multi-agent interfaces."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rollcast.emulators.adapters import gymnasium_envs, policy_mapping
from rollcast.emulators.adapters.action_masks import method_of
from rollcast.emulators.pool import Event, Move, StepType, Timesteps, as_games
from rollcast.emulators.rendering import frame_of
from rollcast.shared.config.schema import Config
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.masks import Masks
from rollcast.shared.data.spec import DEFAULT_POLICY, MASK
from rollcast.shared.protocol.league import StageWeights


class SoloBatch:
    """Environments that are all made alike, and so can be a vector."""

    agents_per_env = 1

    def __init__(
        self, envs: gymnasium_envs.EnvList | gymnasium_envs.NativeVector, config: Config
    ) -> None:
        self.spec, self.size = (
            policy_mapping.spec_of({DEFAULT_POLICY: envs.spec}, config),
            envs.size,
        )
        self._envs, self._masks = envs, Masks(envs.spec)
        self.render, self.close = envs.render, envs.close
        # A slot that is being reset still needs some valid action, which is ignored.
        action = envs.spec.action
        self._actions = ActionCodec(action).from_network(np.zeros((self.size, action.size)))

    def reset(self, seed: int | None, stage_weights: StageWeights) -> list[Event]:
        return self._events(self._envs.reset(seed))

    def restart(self, env_indices: Sequence[int], stage_weights: StageWeights) -> list[Event]:
        return self._events(self._envs.restart(env_indices))

    def step(self, moves: Sequence[Move], stage_weights: StageWeights) -> list[Event]:
        for slots, actions in moves:
            self._actions[slots] = actions
        return self._events(self._envs.step(self._actions))

    def _events(self, timesteps: list[Timesteps]) -> list[Event]:
        for steps in timesteps if self._envs.spec.action_mask else ():
            self._masks.require_a_choice(steps.observations[steps.step_types <= StepType.MIDDLE])
        return [event for steps in timesteps for event in as_games(steps)]


class SoloGame:
    """One environment behind PettingZoo's parallel API, so that each game can have its stage."""

    possible_agents = agents = (DEFAULT_POLICY,)

    def __init__(self, env: Any) -> None:
        self._env, self.action_masks = env, method_of(env)
        self.metadata = getattr(env, "metadata", {})

    def observation_space(self, agent: str) -> object:
        return getattr(self._env, "observation_space", None)

    def action_space(self, agent: str) -> object:
        return getattr(self._env, "action_space", None)

    def reset(self, seed: int | None = None) -> list[dict[str, Any]]:
        return self._by_agent(*gymnasium_envs.reset(self._env, seed))

    def step(self, actions: Mapping[str, Any]) -> list[dict[str, Any]]:
        return self._by_agent(*gymnasium_envs.step(self._env, actions[DEFAULT_POLICY]))

    def _by_agent(self, *result: Any) -> list[dict[str, Any]]:
        *values, info = result
        if self.action_masks:
            info = {**(info or {}), MASK: self.action_masks()}
        return [{DEFAULT_POLICY: each} for each in (*values, info)]

    def render(self) -> Any:
        return frame_of(self._env)

    def close(self) -> None:
        if hasattr(self._env, "close"):
            self._env.close()
