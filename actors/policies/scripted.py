"""A rule as a policy: a user's own, or a bot of one of rollcast's worlds."""

import contextlib
import inspect
from typing import Any

import numpy as np

from rollcast.actors.policies.base import Decision, Policy
from rollcast.emulators.worlds.bot import Bot
from rollcast.shared.code import user_code
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array


def scripted(path: str, spec: PolicySpec, random: np.random.Generator, key: str) -> Policy:
    """`key` says where the path was given, for messages."""
    script = user_code.find(path, key)
    if inspect.isclass(script) and issubclass(script, Bot):
        return BotPolicy(script(spec, random))
    return ScriptedPolicy(path, spec, key)


class BotPolicy(Policy):
    def __init__(self, bot: Bot) -> None:
        self._bot = bot

    def act(self, slots: Array, observations: Array) -> Decision:
        return Decision(self._bot.act(slots, observations))

    def reset(self, slots: Array) -> None:
        self._bot.reset(slots)


class ScriptedPolicy(Policy):
    """A function of the observation, or a class with `act(observation)` and perhaps `reset()`.

    Each slot has its own instance. Observations and actions are in the environment's own form.
    """

    def __init__(self, path: str, spec: PolicySpec, key: str = "--scripted") -> None:
        self._path, self._key = path, key
        self._script = user_code.find(path, key)
        self._space, self._is_whole = spec.action, spec.action.is_whole
        self._codec = ObservationCodec(spec.observation)
        self._instances: dict[int, Any] = {}

    def act(self, slots: Array, observations: Array) -> Decision:
        seen = zip(slots.tolist(), self._codec.own(observations), strict=True)
        return Decision(
            np.stack([self._checked(self._call(slot, "act", own)) for slot, own in seen])
        )

    def reset(self, slots: Array) -> None:
        if inspect.isclass(self._script) and hasattr(self._script, "reset"):
            for slot in slots.tolist():
                self._call(slot, "reset")

    def _call(self, slot: int, method: str, *arguments: Any) -> Any:
        with user_code.blamed(self._path, self._key):
            if not inspect.isclass(self._script):
                return self._script(*arguments)
            if slot not in self._instances:
                self._instances[slot] = self._script()
            return getattr(self._instances[slot], method)(*arguments)

    def _checked(self, answer: Any) -> Array:
        """A Box action is clipped to its bounds, as most environments would."""
        space = self._space
        with contextlib.suppress(TypeError, ValueError):
            action = np.asarray(answer, np.float64).reshape(space.size)
            allowed = action.clip(space.low, space.high)
            allowed = np.where(self._is_whole, allowed.round(), allowed)
            if np.isfinite(action).all() and (space.kind == "Box" or (allowed == action).all()):
                return allowed.reshape(space.shape).astype(space.dtype)
        raise UserError(
            f"{self._key}: {self._path} returned {answer!r:.80}, which is not in the action "
            "space: "
            f"{space.kind} of shape {space.shape}, from {min(space.low):g} to {max(space.high):g}."
        )
