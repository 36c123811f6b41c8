"""Finds an environment's action masks: in its observation, in `info`, or by `action_masks()`."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, cast

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from rollcast.shared.config.schema import EnvSettings
from rollcast.shared.data.masks import TURN_OFF, Masks, observed_masks
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.data.spec import MASK, PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

_METHOD = "action_masks"
_TRIES = 3  # of a reset that looks for a mask


def with_masks(
    spec: PolicySpec, settings: EnvSettings, is_given: Callable[[], bool] = lambda: False
) -> PolicySpec:
    """`is_given` says whether masks come beside the observation. It is asked only if need be."""
    if not (settings.action_masks and spec.action.choices):
        return spec
    try:
        names = observed_masks(spec)
    except SpaceMismatch as error:
        raise UserError(f"env.id: {error}") from None
    return spec.model_copy(update={"action_mask": names or ((MASK,) if is_given() else ())})


def shows_mask(settings: EnvSettings, infos_of_reset: Callable[[], Iterable[object]]) -> bool:
    """Whether a reset's `info` has one. A crash is left to the actors, who will meet it too."""
    for _ in range(0 if settings.realtime else _TRIES):  # a reset would move it
        with contextlib.suppress(Exception):
            return any(mask_in(info) is not None for info in infos_of_reset())
    return False


def mask_in(info: object) -> Any:
    return info.get(MASK) if isinstance(info, Mapping) else None


def method_of(env: Any) -> Callable[[], Any] | None:
    """`action_masks`, of the outermost wrapper that has it. A vector's gives one for each slot."""
    while not callable(method := getattr(env, _METHOD, None)):
        if env is getattr(env, "unwrapped", env) or not hasattr(env, "env"):
            return _of_members(env) if isinstance(env, SyncVectorEnv | AsyncVectorEnv) else None
        env = env.env
    return cast(Callable[[], Any], method)


def _of_members(vector: SyncVectorEnv | AsyncVectorEnv) -> Callable[[], Any] | None:
    return partial(vector.call, _METHOD) if all(vector.call("has_wrapper_attr", _METHOD)) else None


class MaskReader:
    """Stores the masks that come beside observations, and checks those that will be acted on."""

    def __init__(self, spec: PolicySpec, settings: EnvSettings) -> None:
        self._masks, self._settings = Masks(spec), settings
        self._is_given = bool(spec.given_mask)
        is_unmasked = settings.action_masks and spec.action.choices and not spec.action_mask
        self.wants_masks = self._is_given or bool(is_unmasked)
        self.require_a_choice = self._masks.require_a_choice

    def read(self, flat: Array, mask: Any, *, has_ended: bool = False) -> None:
        """For one observation. After an ending, a mask that is unusable allows everything."""
        if self._is_given:
            try:
                self._masks.fill(flat, mask)
            except SpaceMismatch:
                if not has_ended:
                    raise
                self._masks.fill(flat, None)
        elif self.wants_masks and mask is not None and not has_ended:
            when = "" if self._settings.realtime else ", but had none after the first reset"
            raise SpaceMismatch(
                f"info has an {MASK}{when}. Here it must be known from the start: put it in the "
                f"observation, or give a Gymnasium environment a method {_METHOD}(). {TURN_OFF}"
            )
