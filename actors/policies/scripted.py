"""A rule as a policy: a user's own, or a bot of one of rollcast's worlds."""

import inspect
from typing import Any

import numpy as np

from rollcast.actors.policies.base import Decision, Policy
from rollcast.emulators.worlds.bot import Bot
from rollcast.shared.code import user_code
from rollcast.shared.data.masks import Masks
from rollcast.shared.data.spaces import ObservationCodec, SpaceMismatch
from rollcast.shared.data.spec import MASK, PolicySpec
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

    Each slot has its own instance. Observations and actions are in the environment's own form. A
    mask that is not in the observation is passed as `action_mask`, if there is such a parameter.
    """

    def __init__(self, path: str, spec: PolicySpec, key: str = "--scripted") -> None:
        self._path, self._key = path, key
        self._script = user_code.find(path, key)
        self._layout, self._masks = spec.action_layout, Masks(spec)
        self._takes_mask = bool(spec.given_mask) and _takes_mask(self._script)
        self._codec = ObservationCodec(spec.observation)
        self._instances: dict[int, Any] = {}

    def act(self, slots: Array, observations: Array) -> Decision:
        answers = []
        for index, seen in enumerate(self._codec.own(observations)):
            mask = {MASK: observations[MASK][index].astype(np.int8)} if self._takes_mask else {}
            answers.append(self._call(int(slots[index]), "act", seen, **mask))
        actions = np.stack([self._stored(answer) for answer in answers])
        for index in np.flatnonzero(~self._masks.allows(observations, actions)).tolist():
            raise UserError(
                f"{self._key}: {self._path} returned {answers[index]!r:.80}, which the action mask "
                f"rules out. If the observation has no mask, give it a parameter named {MASK}."
            )
        return Decision(actions)

    def reset(self, slots: Array) -> None:
        if inspect.isclass(self._script) and hasattr(self._script, "reset"):
            for slot in slots.tolist():
                self._call(slot, "reset")

    def _call(self, slot: int, method: str, *arguments: Any, **named: Any) -> Any:
        with user_code.blamed(self._path, self._key):
            if not inspect.isclass(self._script):
                return self._script(*arguments, **named)
            if slot not in self._instances:
                self._instances[slot] = self._script()
            return getattr(self._instances[slot], method)(*arguments, **named)

    def _stored(self, answer: Any) -> Array:
        try:
            return self._layout.stored(answer)
        except SpaceMismatch as error:
            raise UserError(
                f"{self._key}: {self._path} returned {answer!r:.80}, which {error}"
            ) from None


def _takes_mask(script: Any) -> bool:
    act = getattr(script, "act", script) if inspect.isclass(script) else script
    return MASK in inspect.signature(act).parameters
