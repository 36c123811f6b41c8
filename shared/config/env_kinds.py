"""The kinds of environment, and all that roles need to know of each without opening one."""

import math
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from rollcast.shared.config import android, browser
from rollcast.shared.records import Role

if TYPE_CHECKING:
    from rollcast.shared.config.schema import Config

_EVALUATED_AT_ONCE = 32


class EnvKind:
    """Its own values are a simulator's. Each other kind says how it differs."""

    has_factory = True  # `env.id` names Python code that makes one
    has_game_profile = False
    played_on = ""  # what actors must be given, if they cannot make their environments
    evaluated_by: Role = "evaluator"
    final_evaluation_seconds = 15.0  # the least that a finished run waits for it

    def __init__(self, config: "Config") -> None:
        self._config = config

    def require_settings(self) -> None:
        """Raises ValueError if the config lacks what this kind needs."""

    @property
    def title(self) -> str:
        return self._config.env.id

    @property
    def instructions(self) -> str:
        """What a person must do before there are any steps."""
        return ""

    @property
    def envs_per_actor(self) -> int:
        return self._config.actors.envs

    @property
    def envs_per_evaluator(self) -> int:
        return self.envs_to_play(self._config.eval.episodes)

    def envs_to_play(self, episodes: int) -> int:
        """How many to play that many episodes in. A user's own may not bear extra copies."""
        most = self._config.actors.envs
        if not self._config.env.is_users_code:
            most = max(most, _EVALUATED_AT_ONCE)
        return math.ceil(episodes / math.ceil(episodes / most))  # so that no round is nearly empty

    @property
    def reward_settings(self) -> dict[str, Any]:
        """By key, those outside `[env]` and a game's profile that change the rewards."""
        return {}

    @property
    def action_settings(self) -> dict[str, Any]:
        """Likewise, those that say what each action means."""
        return {}

    @property
    def why_not_viewable(self) -> str:
        """`rollcast view` explores in many copies, which real equipment must be spared."""
        return ""


_MAY_BE_EQUIPMENT = (
    "The view plays in environments of its own, and this run's are real-time ones, which "
    "may be real equipment. `rollcast dashboard` shows the run's own as it trains."
)


class Simulator(EnvKind):
    pass


class RealTime(EnvKind):
    """Such as a robot. An evaluator would drive the same one, and it cannot be hurried."""

    evaluated_by = "actor"
    final_evaluation_seconds = 120.0

    @property
    def why_not_viewable(self) -> str:
        return _MAY_BE_EQUIPMENT


class Browser(EnvKind):
    """One actor serves every tab, and lends one of them to each evaluation."""

    has_factory = False
    played_on = "tab"
    evaluated_by = "actor"

    def require_settings(self) -> None:
        if not (self._config.browser.observation and self._config.browser.actions):
            raise ValueError("A browser game needs browser.observation and browser.actions.")

    @property
    def instructions(self) -> str:
        settings = self._config.browser
        query = f"?{urlencode({'token': settings.token})}" if settings.token else ""
        example = f"{settings.address.replace('ws', 'http', 1)}/example{query}"
        return f"Tabs connect to {settings.address}/{query} and the example game is at {example}"

    @property
    def reward_settings(self) -> dict[str, Any]:
        return {"browser.vanish_reward": self._config.browser.vanish_reward}

    @property
    def action_settings(self) -> dict[str, Any]:
        return {"browser.actions": self._config.browser.model_dump(mode="json")["actions"]}

    @property
    def why_not_viewable(self) -> str:
        return "A browser game shows itself: look at one of its tabs."


class Android(EnvKind):
    """The broker shares the devices among the actors, and lends one to the evaluator."""

    has_factory = False
    has_game_profile = True
    played_on = "device"
    final_evaluation_seconds = RealTime.final_evaluation_seconds

    def require_settings(self) -> None:
        config = self._config
        if not (config.android.profile and config.android.names):
            raise ValueError(
                "An Android run needs android.profile, and android.devices or android.virtual."
            )
        if config.policies or config.curriculum.stages:
            raise ValueError("An Android game has one agent: leave out policies and curriculum.")

    @property
    def title(self) -> str:
        return f"android-{PurePath(self._config.android.profile).name}"

    @property
    def envs_per_actor(self) -> int:
        return len(self._config.android.names)

    @property
    def envs_per_evaluator(self) -> int:
        return 1

    @property
    def why_not_viewable(self) -> str:
        return _MAY_BE_EQUIPMENT if self._config.android.devices else ""


def kind_of(config: "Config") -> EnvKind:
    named = {android.ENV_ID: Android, browser.ENV_ID: Browser}
    return named.get(config.env.id, RealTime if config.env.realtime else Simulator)(config)
