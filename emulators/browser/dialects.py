"""The two dialects of JSON that games speak. Whatever is wrong with a reply is named by field."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from rollcast.emulators.pool import Kind
from rollcast.emulators.table import Scene
from rollcast.shared.config.browser import BrowserSettings
from rollcast.shared.records import Array

T = TypeVar("T")
Reply = dict[str, Any]

_LARGEST = float(np.finfo(np.float32).max)
_FLAG_ABOVE = 0.5
_IN_WORDS: dict[type, str] = {dict: "an object", list: "an array", bool: "true or false"}


class BadReply(Exception):
    pass


def parse(message: str | bytes, max_bytes: int) -> Reply:
    try:
        reply = json.loads(message)
    except (ValueError, RecursionError) as error:
        raise BadReply(f"the reply is not JSON ({error!s:.100})") from None
    if not isinstance(reply, dict):
        raise BadReply("the reply should be an object")
    if len(message) > max_bytes:
        raise BadReply(
            f"the reply is over the {max_bytes} bytes that browser.observation and browser.agents "
            f"allow for, mostly in {_largest(reply):.200}"
        )
    if reply.get("type") == "error":
        details = f" ({reply['details']!s:.300})" if reply.get("details") else ""
        raise BadReply(f"the game reports an error: {reply.get('message')!s:.300}{details}")
    return reply


def _largest(value: object, depth: int = 3) -> str:
    """The path to its longest part."""
    if not (depth and value and isinstance(value, dict)):
        return ""
    name = max(value, key=lambda name: len(str(value[name])))
    return f"{name}.{_largest(value[name], depth - 1)}".rstrip(".")


class Dialect(Protocol):
    roles: Mapping[str, str]  # of the agents in the last reply that have one

    def after_reset(self, reply: Reply) -> Scene: ...

    def after_step(self, reply: Reply) -> Scene: ...

    def spell(self, action: Array) -> object: ...


def dialect_of(first: Reply, settings: BrowserSettings) -> Dialect:
    if "agents" not in first and "data" not in first:
        raise BadReply("the reply to reset should have data (keyed) or agents (listed)")
    return Listed(settings) if "agents" in first else Keyed(settings)


@dataclass
class Keyed:
    settings: BrowserSettings
    roles: Mapping[str, str] = field(default_factory=dict)

    def after_reset(self, reply: Reply) -> Scene:
        _require_type(reply, "observation")
        return Scene(self._observations(reply, "data"))

    def after_step(self, reply: Reply) -> Scene:
        _require_type(reply, "step_result")
        observations = self._observations(reply, "observations")
        told = _field(reply, "rewards", dict)
        rewards = {agent: _number(own, f"rewards.{agent:.40}") for agent, own in told.items()}
        ended = observations if _field(reply, "done", bool) else ()
        infos = _field(reply, "infos", dict) if "infos" in reply else {}
        return Scene(observations, rewards, dict.fromkeys(ended, Kind.TERMINATED), infos)

    def spell(self, action: Array) -> object:
        return action.ravel().tolist()

    def _observations(self, reply: Reply, name: str) -> dict[str, object]:
        return {
            agent: _observation(own, f"{name}.{agent:.40}", self.settings)
            for agent, own in _field(reply, name, dict).items()
        }


@dataclass
class Listed:
    settings: BrowserSettings
    roles: Mapping[str, str] = field(default_factory=dict)

    def after_reset(self, reply: Reply) -> Scene:
        agents = self._agents(reply)
        return Scene({agent: self._seen(own, at) for agent, (own, at) in agents.items()})

    def after_step(self, reply: Reply) -> Scene:
        observations, rewards, endings, infos = {}, {}, {}, {}
        agents, is_over = self._agents(reply), _field(reply, "episode_done", bool)
        for agent, (own, at) in agents.items():
            observations[agent], infos[agent] = self._seen(own, at), own.get("info")
            rewards[agent] = _number(own.get("reward"), f"{at}reward")
            if is_over or ("done" in own and _field(own, "done", bool, at)):
                endings[agent] = Kind.TERMINATED
        return Scene(observations, rewards, endings, infos)

    def spell(self, action: Array) -> object:
        fields = zip(self.settings.actions.items(), action.ravel().tolist(), strict=True)
        return {name: own > _FLAG_ABOVE if kind == "flag" else own for (name, kind), own in fields}

    def _agents(self, reply: Reply) -> dict[str, tuple[Reply, str]]:
        """Each one's object and its place in the reply, by id."""
        _require_type(reply, "observation")
        agents: dict[str, tuple[Reply, str]] = {}
        for index, own in enumerate(_field(reply, "agents", list)):
            if not isinstance(own, dict) or type(own.get("id")) not in (str, int):
                raise BadReply(f"agents[{index}].id should be a string or a whole number")
            if str(own["id"]) in agents:
                raise BadReply(f"agents[{index}].id is {own['id']!r:.40} once again")
            agents[str(own["id"])] = own, f"agents[{index}]."
        self.roles = {a: str(own["role"]) for a, (own, _) in agents.items() if own.get("role")}
        return agents

    def _seen(self, agent: Reply, at: str) -> object:
        return _observation(agent.get("observation"), f"{at}observation", self.settings)


def _require_type(reply: Reply, wanted: str) -> None:
    if reply.get("type") != wanted:
        raise BadReply(f"type should be {wanted!r}, not {reply.get('type')!r:.40}")


def _field(parent: Reply, name: str, kind: type[T], at: str = "") -> T:
    if not isinstance(value := parent.get(name), kind):
        raise BadReply(f"{at}{name} should be {_IN_WORDS[kind]}, not {_shown(value)}")
    return value


def _number(value: Any, at: str) -> float:
    if type(value) not in (int, float) or not abs(value) <= _LARGEST:
        raise BadReply(f"{at} should be a finite number, not {_shown(value)}")
    return float(value)


def _observation(value: object, at: str, settings: BrowserSettings) -> object:
    shapes = settings.observation
    if not isinstance(shapes, Mapping):
        return _array(value, at, shapes)
    if not isinstance(value, dict):
        raise BadReply(f"{at} should be an object of {', '.join(shapes)}, not {_shown(value)}")
    return {name: _array(value.get(name), f"{at}.{name}", own) for name, own in shapes.items()}


def _array(value: object, at: str, shape: tuple[int, ...]) -> Array:
    """It may be flat, whatever its shape. JavaScript sends NaN as null."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise BadReply(f"{at} has rows of different lengths") from None
    if array.dtype.kind not in "biuf" or not (np.abs(array.astype(float)) <= _LARGEST).all():
        raise BadReply(f"{at} should be an array of finite numbers, not {_shown(value)}")
    if array.shape != shape and (array.ndim > 1 or array.size != np.prod(shape)):
        raise BadReply(
            f"{at} has the shape {list(array.shape)}, and browser.observation says {list(shape)}"
        )
    return array.reshape(shape)


def _shown(value: object) -> str:
    return "missing or null" if value is None else f"{value!r:.60}"
