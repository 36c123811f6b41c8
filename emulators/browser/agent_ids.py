"""Follows who plays in one tab's game, and refuses a reply whose ids do not add up."""

from collections import Counter
from collections.abc import Mapping

from rollcast.emulators.adapters.agent_slots import MultiAgentStep
from rollcast.emulators.browser import spaces
from rollcast.emulators.browser.fields import BadReply
from rollcast.shared.config.schema import Config

_MAX_SWAPS = 5  # steps in a row in which a newcomer replaces the last step's newcomer


class AgentIds:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._roles: dict[str, str | None] = {}  # of those who play
        self._joined: set[str] = set()  # in the last reply
        self._swaps = 0
        self._known: set[str] = set()  # some games go on listing an agent that has ended

    def side_of(self, agent: str) -> str:
        return spaces.side_of(agent, self._roles[agent], self._config)

    def take(self, env_step: MultiAgentStep, roles: Mapping[str, str]) -> None:
        """`roles` are those that the reply states."""
        self._check_ids(env_step)
        self._check_rewards(env_step)
        playing = {
            agent: self._role_of(agent, roles.get(agent))
            for agent in env_step.observations
            if agent not in env_step.endings
        }
        self._joined, self._roles = playing.keys() - self._roles.keys(), playing
        self._known.update(env_step.observations)
        if self._joined:
            self._check_counts()

    def _check_ids(self, env_step: MultiAgentStep) -> None:
        """One agent may vanish as another joins. These are the signs of one that is renamed."""
        new = env_step.observations.keys() - self._known
        replaced = self._roles.keys() - env_step.observations.keys() if new else set()
        unpaid, short_lived = replaced - env_step.rewards.keys(), replaced & self._joined
        self._swaps = self._swaps + 1 if short_lived else 0
        is_paid_instead = unpaid == self._roles.keys() and any(map(env_step.rewards.get, new))
        if replaced and (is_paid_instead or unpaid & short_lived or self._swaps >= _MAX_SWAPS):
            raise BadReply(
                f"the id {min(new)!r:.40} has taken the place of "
                f"{min(short_lived or replaced)!r:.40}, and an agent must keep its id for its "
                "whole life. If that one has really ended, give it its last entry in rewards, "
                "or list it with done"
            )

    def _check_rewards(self, env_step: MultiAgentStep) -> None:
        for name, told in (("rewards", env_step.rewards), ("infos", env_step.infos)):
            # Some games list an agent that has yet to join, with nothing to tell of it.
            named = {agent for agent, own in told.items() if own}
            if strangers := named - self._known - env_step.observations.keys():
                raise BadReply(
                    f"{name}.{min(strangers):.40} is for no agent of this game, which has "
                    f"{', '.join(self._roles):.200}"
                )
        if unpaid := (self._roles.keys() & env_step.observations.keys()) - env_step.rewards.keys():
            raise BadReply(f"rewards.{min(unpaid):.40} is missing. Send 0 if it has earned nothing")

    def _role_of(self, agent: str, stated: str | None) -> str | None:
        settings = self._config.browser
        if agent not in self._roles:
            return spaces.role_of(agent, stated, settings)
        if stated in settings.agents and stated != self._roles[agent]:
            raise BadReply(
                f"the role of {agent!r:.40} has changed from {self._roles[agent]} to {stated}. "
                "End it with done, and let it join again in its new role"
            )
        return self._roles[agent]

    def _check_counts(self) -> None:
        limits, counts = self._config.browser.agents, Counter(self._roles.values())
        if counts.total() > (most := sum(limits.values())):
            allowed = ", ".join(f"{role} = {limit}" for role, limit in limits.items())
            raise BadReply(
                f"there are over {most} agents at once ({', '.join(self._roles):.200}), and "
                f"browser.agents has {allowed}"
            )
        for role, limit in limits.items():
            if counts[role] > limit:
                own = ", ".join(agent for agent, its in self._roles.items() if its == role)
                raise BadReply(
                    f"{counts[role]} agents have the role {role} ({own:.200}), and "
                    f"browser.agents.{role} is {limit}"
                )
