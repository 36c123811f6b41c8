"""Steps Gymnasium environments as a batch, always keeping an episode's true last observation."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Wrapper
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from rollcast.emulators.adapters import gym_spaces
from rollcast.emulators.adapters.action_masks import (
    MaskReader,
    mask_in,
    method_of,
    shows_mask,
    with_masks,
)
from rollcast.emulators.corrections import KEY as CORRECTION
from rollcast.emulators.corrections import correction_in
from rollcast.emulators.info import info_at, numeric_info
from rollcast.emulators.pool import TERMINATED_UNSEEN, NumericInfo, StepType, Timesteps, reward_of
from rollcast.emulators.rendering import Frames, frame_of
from rollcast.shared.config.schema import EnvSettings
from rollcast.shared.data.spaces import ObservationCodec, SpaceMismatch
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array


class EnvList:
    """Separate environments, stepped in turn.

    This takes the place of Gymnasium's SyncVectorEnv, which fails on an odd `info`, and can lose
    the last observation of an environment that reuses its array.
    """

    def __init__(
        self, envs: list[Any], settings: EnvSettings, *, shares_generator: bool = False
    ) -> None:
        """With `shares_generator`, all draw from the generator of the first."""
        self._shares_generator = shares_generator
        env = envs[0]
        if not _takes_seed(env):
            raise _old_api("reset() takes no seed")
        spec = gym_spaces.describe(
            getattr(env, "observation_space", None), getattr(env, "action_space", None)
        )
        self._methods = [method_of(each) for each in envs]
        self.spec = with_masks(
            spec,
            settings,
            lambda: any(self._methods) or shows_mask(settings, lambda: [reset(env, 0)[1]]),
        )
        _check_first_step(env)
        self.size = len(envs)
        self._envs = envs
        self._actions, self._dtype = self.spec.action_layout, self.spec.dtype
        self._codec, self._masks = (
            ObservationCodec(spec.observation),
            MaskReader(self.spec, settings),
        )

    def reset(self, seed: int | None) -> list[Timesteps]:
        return [self._begin(np.arange(self.size), seed)]

    def step(self, actions: Array) -> list[Timesteps]:
        observations = np.empty(self.size, self._dtype)
        rewards, step_types = (
            np.empty(self.size),
            np.full(self.size, StepType.MIDDLE.value, np.uint8),
        )
        last_infos: dict[int, NumericInfo] = {}
        corrections: dict[int, Array] = {}
        for slot, env in enumerate(self._envs):
            action = self._actions.own(actions[slot])
            observation, reward, terminated, truncated, info = step(env, action)
            if (correction := correction_in(info, self._actions)) is not None:
                corrections[slot] = correction
            rewards[slot] = reward_of(reward)
            if terminated or truncated:
                step_types[slot] = _step_types(terminated, truncated).item()
                last_infos[slot] = numeric_info(info)
            _fill(self._codec, observations, step_types, slot, observation)
            self._read_mask(observations[slot : slot + 1], slot, info, slot in last_infos)
        slots = np.arange(self.size)
        stepped = Timesteps(
            DEFAULT_POLICY, slots, step_types, rewards, observations, last_infos, corrections
        )
        return [stepped, self._begin(np.array(list(last_infos)))] if last_infos else [stepped]

    def restart(self, slots: Sequence[int]) -> list[Timesteps]:
        return [self._begin(np.array(slots))]

    def render(self, slots: Sequence[int]) -> Frames:
        return [frame_of(self._envs[slot]) for slot in slots], getattr(
            self._envs[0], "metadata", {}
        )

    def close(self) -> None:
        for env in self._envs:
            if hasattr(env, "close"):
                env.close()

    def _begin(self, slots: Array, seed: int | None = None) -> Timesteps:
        observations = np.empty(len(slots), self._dtype)
        for slot, flat in zip(slots.tolist(), observations[:, None], strict=True):
            own_seed = None if seed is None else seed + slot
            if self._shares_generator and slot:
                self._envs[slot].np_random, own_seed = self._envs[0].np_random, None
            observation, info = reset(self._envs[slot], own_seed)
            self._read_mask(self._codec.fill(flat, observation), slot, info)
        return _firsts(slots, observations)

    def _read_mask(self, flat: Array, slot: int, info: object, has_ended: bool = False) -> None:
        if self._masks.wants_masks:
            method = self._methods[slot]
            self._masks.read(flat, method() if method else mask_in(info), has_ended=has_ended)


class NativeVector:
    """A vector environment, in any of Gymnasium's three autoreset modes."""

    def __init__(self, env: VectorEnv[Any, Any, Any], settings: EnvSettings) -> None:
        spec = gym_spaces.describe(env.single_observation_space, env.single_action_space)
        self._method = method_of(env) if spec.action.choices else None
        self.spec = with_masks(
            spec,
            settings,
            lambda: bool(self._method) or shows_mask(settings, lambda: [reset(env, 0)[1]]),
        )
        self._actions, self._dtype = spec.action_layout, self.spec.dtype
        self._masks = MaskReader(self.spec, settings)
        self.size = env.num_envs
        self._env = env
        self._codec = ObservationCodec(self.spec.observation)
        # Gymnasium's own vector classes write the mode into metadata that their instances share.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))
        self._resetting = np.zeros(self.size, bool)

    def reset(self, seed: int | None) -> list[Timesteps]:
        self._resetting[:] = False
        return [self._begin(np.arange(self.size), *reset(self._env, seed))]

    def step(self, actions: Array) -> list[Timesteps]:
        batch, rewards, terminated, truncated, infos = step(self._env, self._actions.nest(actions))
        rewards = np.array(rewards, np.float64).reshape(self.size)
        step_types = _step_types(terminated, truncated).reshape(self.size)
        # In next-step mode, the step after an episode's last is really a reset.
        step_types[self._resetting], rewards[self._resetting] = StepType.FIRST.value, 0
        observations = self._flatten(batch, step_types)
        ended = step_types >= StepType.TERMINATED.value
        slots = np.flatnonzero(ended)
        self._read_masks(observations, infos, ended & (self._mode != AutoresetMode.SAME_STEP))
        corrections = self._corrections(infos, step_types != StepType.FIRST.value)

        beginnings = []
        if self._mode == AutoresetMode.NEXT_STEP:
            self._resetting = ended
        elif slots.size and self._mode == AutoresetMode.SAME_STEP:
            beginnings = [_firsts(slots, observations[slots])]
            for slot in slots.tolist():
                _fill(self._codec, observations, step_types, slot, _final_observation(infos, slot))
                mask = mask_in(info_at(infos.get("final_info"), slot))
                self._masks.read(observations[slot : slot + 1], mask, has_ended=True)
            infos = infos.get("final_info", {})
            corrections |= self._corrections(infos, ended)
        elif slots.size:
            beginnings = [self._begin(slots, *self._env.reset(options={"reset_mask": ended}))]

        last_infos = {slot: numeric_info(info_at(infos, slot)) for slot in slots.tolist()}
        everyone = np.arange(self.size)
        stepped = Timesteps(
            DEFAULT_POLICY, everyone, step_types, rewards, observations, last_infos, corrections
        )
        return [stepped, *beginnings]

    def restart(self, slots: Sequence[int]) -> list[Timesteps]:
        return self.reset(None)

    def render(self, slots: Sequence[int]) -> Frames:
        frames = frame_of(self._env)
        return [None if frames is None else frames[slot] for slot in slots], self._env.metadata

    def close(self) -> None:
        self._env.close()

    def _begin(self, slots: Array, batch: Any, infos: object) -> Timesteps:
        observations = self._codec.fill(np.empty(self.size, self._dtype), batch)
        self._read_masks(observations, infos, ~np.isin(np.arange(self.size), slots))
        return _firsts(slots, observations[slots])

    def _corrections(self, infos: object, has_stepped: Array) -> dict[int, Array]:
        if isinstance(infos, Mapping) and CORRECTION not in infos:
            return {}
        slots = np.flatnonzero(has_stepped).tolist()
        found = {slot: correction_in(info_at(infos, slot), self._actions) for slot in slots}
        return {slot: action for slot, action in found.items() if action is not None}

    def _read_masks(self, observations: Array, infos: object, is_unused: Array) -> None:
        has_masks = self._method or isinstance(infos, list | tuple) or mask_in(infos) is not None
        if not (self._masks.wants_masks and (has_masks or self.spec.given_mask)):
            return
        masks = self._method() if self._method else None
        for slot, flat in enumerate(observations[:, None]):
            mask = mask_in(info_at(infos, slot)) if masks is None else masks[slot]
            self._masks.read(flat, mask, has_ended=is_unused[slot])

    def _flatten(self, batch: Any, step_types: Array) -> Array:
        """One at a time only if the whole does not fit, and the cause may be a termination."""
        observations = np.empty(self.size, self._dtype)
        try:
            return self._codec.fill(observations, batch)
        except SpaceMismatch:
            if self._mode == AutoresetMode.SAME_STEP or StepType.TERMINATED not in step_types:
                raise
        unbatched = iterate(batch_space(self._env.single_observation_space, self.size), batch)
        for slot, observation in zip(range(self.size), unbatched, strict=True):
            _fill(self._codec, observations, step_types, slot, observation)
        return observations


def _fill(
    codec: ObservationCodec, flat: Array, step_types: Array, slot: int, observation: Any
) -> None:
    """Store an observation. A terminal one need not fit: the agent may have left its grid."""
    try:
        codec.fill(flat[slot : slot + 1], observation)
    except SpaceMismatch:
        if step_types[slot] != StepType.TERMINATED:
            raise
        flat[slot], step_types[slot] = 0, TERMINATED_UNSEEN


def _final_observation(infos: Any, slot: int) -> Any:
    if "final_obs" not in infos:
        raise UserError(
            "env.id: a vector environment that resets in the same step must put each "
            "episode's last observation in info['final_obs']."
        )
    return infos["final_obs"][slot]


def _firsts(slots: Array, observations: Array) -> Timesteps:
    step_types = np.full(len(slots), StepType.FIRST, np.uint8)
    return Timesteps(DEFAULT_POLICY, slots, step_types, np.zeros(len(slots)), observations)


def _step_types(terminated: Any, truncated: Any) -> Array:
    """Termination wins when an episode ends at its time limit."""
    otherwise = np.where(truncated, StepType.TRUNCATED.value, StepType.MIDDLE.value)
    return np.where(terminated, StepType.TERMINATED.value, otherwise).astype(np.uint8)


def _takes_seed(env: Any) -> bool:
    """Gymnasium's own wrappers pass the seed on. A user's may have ported what it wraps."""
    while isinstance(env, Wrapper) and env.reset.__module__.startswith("gymnasium."):
        env = env.env
    return _reset_takes(env, "seed")


def _reset_takes(env: Any, keyword: str) -> bool:
    parameters = inspect.signature(env.reset).parameters.values()
    return any(each.name == keyword or each.kind == each.VAR_KEYWORD for each in parameters)


class _FirstStepCheck(Wrapper[Any, Any, Any, Any]):
    """Lies under a wrapper for one step, since TimeLimit and its like fail on four values."""

    def __init__(self, outer: Wrapper[Any, Any, Any, Any]) -> None:
        super().__init__(outer.env)
        self._outer, outer.env = outer, self

    def step(self, action: Any) -> Any:
        self._outer.env = self.env
        return step(self.env, action)


def _check_first_step(env: Any) -> None:
    """Have `step` see what the environment returns before Gymnasium's wrappers unpack it."""
    outer = None
    while isinstance(env, Wrapper) and type(env).__module__.startswith("gymnasium."):
        outer, env = env, env.env
    if outer and not type(env).__module__.startswith("gymnasium."):
        _FirstStepCheck(outer)


def reset(env: Any, seed: int | None) -> tuple[Any, Any]:
    try:
        result = env.reset(seed=seed)
    except TypeError as error:
        for keyword in ("seed", "options") if isinstance(env, Wrapper) else ("seed",):
            if not _reset_takes(getattr(env, "unwrapped", env), keyword):
                raise _old_api(f"reset() takes no {keyword}") from error
        raise
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    if not (is_pair and isinstance(result[1], Mapping | None)):
        raise _old_api("reset() returns only the observation")
    return result[0], result[1]


def step(env: Any, action: Any) -> Any:
    result = tuple(env.step(action))
    if len(result) == 4:
        raise _old_api("step() returns four values")
    return result


def _old_api(symptom: str) -> UserError:
    return UserError(
        f"env.id: this environment uses the old Gym API: {symptom}. In Gymnasium, reset(seed=...) "
        "returns (observation, info), and step() returns "
        "(observation, reward, terminated, truncated, info). Port it, or wrap it with shimmy."
    )
