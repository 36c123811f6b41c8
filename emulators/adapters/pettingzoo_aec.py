"""A turn-based game behind PettingZoo's parallel API: all but the player to move are waiting."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from rollcast.emulators.info import numeric_info
from rollcast.emulators.pool import reward_of
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.league import OUTCOME, Verdict, verdict_of


class TurnBased:
    """A player's step closes at its next turn or at its end, with all the rewards in between."""

    def __init__(self, env: Any) -> None:
        if not hasattr(env, "possible_agents"):
            raise UserError("env.id: a turn-based game needs possible_agents. List its players.")
        self._env = _without_shimmy(env)
        self._returns: dict[Any, float] = defaultdict(float)
        self._told: dict[Any, float] = {}  # the outcomes that `info` has given

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    def reset(self, seed: int | None = None) -> tuple[dict[Any, Any], dict[Any, Any]]:
        self._env.reset(seed=seed)
        self._returns.clear()
        self._told.clear()
        observations, *_, infos = self._until_a_turn()
        return observations, infos

    def step(self, actions: Mapping[Any, Any]) -> list[dict[Any, Any]]:
        self._env.step(actions[self._env.agent_selection])
        return self._until_a_turn()

    def outcomes(self) -> dict[str, Verdict]:
        """Where `info` does not say, the highest return wins, or draws if another is as high."""
        outcomes = {}
        for agent, own in self._returns.items():
            others = (each for other, each in self._returns.items() if other != agent)
            outcomes[str(agent)] = verdict_of(self._told.get(agent, own - max(others, default=0)))
        return outcomes

    def _until_a_turn(self) -> list[dict[Any, Any]]:
        """Observations, rewards, terminations, truncations and infos, for whoever has news."""
        env, news = self._env, [dict[Any, Any]() for _ in range(5)]
        while env.agents:
            if (agent := env.agent_selection) in news[0]:
                raise UserError(
                    f"env.id: {agent!r:.80} has ended, and is still selected after step(None). "
                    "Call self._was_dead_step(action) for an agent that has ended."
                )
            _, reward, terminated, truncated, info = last = env.last()
            for by_agent, value in zip(news, last, strict=True):
                by_agent[agent] = value
            self._returns[agent] += reward_of(reward)
            if not (terminated or truncated):
                break
            if (outcome := numeric_info(info).get(OUTCOME)) is not None:
                self._told[agent] = outcome
            env.step(None)
        return news


def _without_shimmy(env: Any) -> Any:
    """The same wrappers, round rollcast's own adapter for an OpenSpiel game."""
    if type(env).__module__ == "shimmy.openspiel_compatibility":
        from rollcast.emulators.adapters.open_spiel import OpenSpielGame

        return OpenSpielGame(env.game_name, env.config or {})
    if env is not getattr(env, "unwrapped", env) and hasattr(env, "env"):
        env.env = _without_shimmy(env.env)
    return env
