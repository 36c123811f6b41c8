"""The two dialects of JSON that games speak. Whatever is wrong with a reply is named by field."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from rollcast.emulators.adapters.agent_slots import MultiAgentStep
from rollcast.emulators.browser import fields
from rollcast.emulators.browser.fields import BadReply, Reply, optional, required
from rollcast.emulators.browser.spaces import controls_of
from rollcast.shared.config.browser import BrowserSettings
from rollcast.shared.records import Array

_KEYED_FIELDS = ("type", "observations", "rewards", "done", "terminated", "truncated", "infos")
_LISTED_FIELDS = ("type", "agents", "episode_done", "terminated", "truncated")
_AGENT_FIELDS = ("id", "role", "observation", "reward", "done", "terminated", "truncated", "info")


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

    def after_reset(self, reply: Reply) -> MultiAgentStep: ...

    def after_step(self, reply: Reply) -> MultiAgentStep: ...

    def spell(self, action: Array) -> object: ...


def dialect_of(first: Reply, settings: BrowserSettings) -> Dialect:
    if "agents" not in first and "data" not in first:
        raise BadReply("the reply to reset should have data (keyed) or agents (listed)")
    return Listed(settings) if "agents" in first else Keyed(settings)


@dataclass
class Keyed:
    settings: BrowserSettings
    roles: Mapping[str, str] = field(default_factory=dict)

    def after_reset(self, reply: Reply) -> MultiAgentStep:
        _require_type(reply, "observation")
        return MultiAgentStep(self._observations(reply, "data"))

    def after_step(self, reply: Reply) -> MultiAgentStep:
        _require_type(reply, "step_result")
        observations = self._observations(reply, "observations")
        told = required(reply, "rewards", dict)
        rewards = {agent: fields.number(own, f"rewards.{agent:.40}") for agent, own in told.items()}
        ending = fields.ending(reply, required(reply, "done", bool))
        told = optional(reply, "infos", dict) or {}
        infos = {agent: optional(told, agent, dict, "infos.") for agent in told}
        fields.refuse_misnamed(reply, _KEYED_FIELDS)
        return MultiAgentStep(
            observations, rewards, dict.fromkeys(observations, ending) if ending else {}, infos
        )

    def spell(self, action: Array) -> object:
        controls = controls_of(action, self.settings).values()
        return [int(each) if isinstance(each, bool) else each for each in controls]

    def _observations(self, reply: Reply, name: str) -> dict[str, object]:
        return {
            agent: fields.observation(own, f"{name}.{agent:.40}", self.settings)
            for agent, own in required(reply, name, dict).items()
        }


@dataclass
class Listed:
    settings: BrowserSettings
    roles: Mapping[str, str] = field(default_factory=dict)

    def after_reset(self, reply: Reply) -> MultiAgentStep:
        agents = self._agents(reply)
        return MultiAgentStep({agent: self._seen(own, at) for agent, (own, at) in agents.items()})

    def after_step(self, reply: Reply) -> MultiAgentStep:
        observations, rewards, endings, infos = {}, {}, {}, {}
        agents = self._agents(reply)
        of_all = fields.ending(reply, required(reply, "episode_done", bool))
        fields.refuse_misnamed(reply, _LISTED_FIELDS)
        for agent, (own, at) in agents.items():
            observations[agent], infos[agent] = self._seen(own, at), optional(own, "info", dict, at)
            rewards[agent] = fields.number(own.get("reward"), f"{at}reward")
            is_done = "done" in own and required(own, "done", bool, at)
            if ending := fields.ending(own, is_done, at, of_all):
                endings[agent] = ending
        return MultiAgentStep(observations, rewards, endings, infos)

    def spell(self, action: Array) -> object:
        return controls_of(action, self.settings)

    def _agents(self, reply: Reply) -> dict[str, tuple[Reply, str]]:
        """Each one's object and its place in the reply, by id."""
        _require_type(reply, "observation")
        agents: dict[str, tuple[Reply, str]] = {}
        for index, own in enumerate(required(reply, "agents", list)):
            if not isinstance(own, dict) or type(own.get("id")) not in (str, int):
                raise BadReply(f"agents[{index}].id should be a string or a whole number")
            if str(own["id"]) in agents:
                raise BadReply(f"agents[{index}].id is {own['id']!r:.40} once again")
            fields.refuse_misnamed(own, _AGENT_FIELDS, f"agents[{index}].")
            agents[str(own["id"])] = own, f"agents[{index}]."
        self.roles = {a: str(own["role"]) for a, (own, _) in agents.items() if own.get("role")}
        return agents

    def _seen(self, agent: Reply, at: str) -> object:
        return fields.observation(agent.get("observation"), f"{at}observation", self.settings)


def _require_type(reply: Reply, wanted: str) -> None:
    if reply.get("type") != wanted:
        raise BadReply(f"type should be {wanted!r}, not {reply.get('type')!r:.40}")
