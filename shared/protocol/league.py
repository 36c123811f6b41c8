"""What the broker and its actors say to each other about games, stages and past policies."""

from typing import Annotated, Literal

from pydantic import Field

from rollcast.shared.data.artefact import Artefact
from rollcast.shared.records import Count, Name, Record

OUTCOME = "outcome"  # the key in `info`
MAX_RECENT_GAMES = 1_000

Verdict = Literal[-1, 0, 1]  # a loss, a draw, a win


def verdict_of(outcome: float) -> Verdict:
    return 1 if outcome > 0 else -1 if outcome < 0 else 0


class Matchup(Record):
    """How a policy has done from one seat of a turn-based game, against one opponent."""

    opponent: str = Field(max_length=4096)
    seat: Name
    policy: Name
    wins: Count
    draws: Count
    losses: Count


class Result(Record):
    """How a whole game ended, for the policies that were learning in it."""

    stage: Name | None = None
    outcomes: dict[Name, Verdict] = Field(min_length=1, max_length=64)

    @property
    def is_won(self) -> bool:
        return 1 in self.outcomes.values()


class StageWeights(Record):
    """The curriculum's state, as environments need it to start their next games."""

    shares: list[Annotated[float, Field(ge=0)]] = [1.0]  # each stage's chance of being drawn
    progress: float = 1.0  # of the run, by which a world fades out its shaping

    @classmethod
    def only(cls, stage: int) -> "StageWeights":
        return cls(shares=[0.0] * stage + [1.0])


class Past(Record):
    """The policies as they were published at some point of the run."""

    env_steps: Count
    policies: dict[Name, Artefact]
