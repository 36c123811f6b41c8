"""The sections for several agents: who shares a policy, who is frozen, and the curriculum."""

import re
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, ConfigDict, Field, JsonValue, model_validator

from rollcast.shared.config.section import Arguments, Real, Section, Whole
from rollcast.shared.protocol.league import MAX_RECENT_GAMES

RANDOM = "random"
PAST = "past"

_NAME = re.compile(r"[\w-]{1,48}")


class Player(NamedTuple):
    """Who plays a side: `random`, a script's import path, `POLICY` or `POLICY@WHEN`."""

    kind: Literal["random", "script", "policy", "human"]
    name: str
    when: str = ""

    def __str__(self) -> str:
        return "@".join(filter(None, (self.name, self.when)))

    @classmethod
    def of(cls, text: str) -> "Player":
        name, _, when = text.strip().partition("@")
        if text.strip().lower() == RANDOM:
            return cls("random", RANDOM)
        if _NAME.fullmatch(name):
            return cls("policy", name, when)
        if ":" in text:
            return cls("script", text.strip())
        raise ValueError(
            f"{text!r:.80} is no player. Give random, a script such as rule.py:act, a policy's "
            "name, or that name with @past"
        )


def _require_name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError(f"{text!r:.80} is no name: use up to 48 letters, digits, - and _")
    return text


def _require_player(text: str) -> str:
    if Player.of(text).when not in ("", PAST):
        raise ValueError(f"In a config, only @past may follow a policy's name, unlike in {text}")
    return text


PlainName = Annotated[str, AfterValidator(_require_name)]
PlayerText = Annotated[str, AfterValidator(_require_player)]
Share = Annotated[Real, Field(ge=0, le=1)]


class PolicySettings(Section):
    agents: tuple[str, ...] = ()
    """Ids, or patterns such as `red-*`, besides the agents whose prefix is this name."""
    player: PlayerText | None = None
    """It plays these agents, and nothing is trained for them."""
    algo: dict[str, JsonValue] = {}
    """Its own values for keys of `[algo]`."""


class Stage(Section):
    model_config = ConfigDict(allow_inf_nan=True)

    name: PlainName
    kwargs: Arguments = {}
    """On top of `env.kwargs`."""
    opponents: dict[PlainName, PlayerText] = {}
    """The player of each side that does not learn in this stage."""
    win_rate: Share | None = None
    """In place of `curriculum.win_rate`."""
    policy: PlainName | None = None
    """Whose wins count, if several learn in this stage."""


class CurriculumSettings(Section):
    stages: tuple[Stage, ...] = Field(default=(), max_length=64)
    """Tables of `name`, `kwargs`, `opponents`, `win_rate` and `policy`, the easiest first."""
    win_rate: Share = 0.7
    """A stage is open while each one before it is being won at least this often."""
    games: Whole = Field(default=100, ge=1, le=MAX_RECENT_GAMES)
    """A stage's win rate is taken over this many of its latest games."""

    @property
    def names(self) -> list[str]:
        return [stage.name for stage in self.stages]

    def needed(self, stage: Stage) -> float:
        """The win rate at which it lets the next stage open."""
        return self.win_rate if stage.win_rate is None else stage.win_rate

    @model_validator(mode="after")
    def _has_distinct_names(self) -> Self:
        if len(set(self.names)) < len(self.names):
            raise ValueError("curriculum.stages: give each stage a name of its own.")
        return self


class SelfPlaySettings(Section):
    interval: Whole = Field(default=10_000, ge=1)
    """With several sides or seats, the policies are saved for `@past` once in this many steps."""
    keep: Whole = Field(default=20, ge=1, le=1000)
    """How many of those past policies are kept."""
