"""One game as an actor follows it: who plays each side, and how it has gone for them."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from rollcast.actors.policies.base import Policy
from rollcast.shared.data.rows import Episode
from rollcast.shared.protocol.league import OUTCOME, Result, Verdict

_MAX_EPISODES = 10_000  # agents may go on joining for ever


@dataclass
class Match:
    env_index: int
    stage: int
    opponents: Mapping[str, Policy]  # for the sides that their own policy does not play
    playing: dict[int, str] = field(default_factory=dict)  # each slot's side
    episodes: deque[Episode] = field(default_factory=lambda: deque(maxlen=_MAX_EPISODES))
    is_whole: bool = False  # it was played to its end, and every return is known
    has_lost_reward: bool = False  # one was NaN or infinite

    @property
    def outcomes(self) -> dict[str, Verdict]:
        """Each side's outcome, from the last of its agents to report one.

        Agents that die early cannot know how the game ends.
        """
        told = ((each.policy, each.info.get(OUTCOME)) for each in self.episodes)
        return {side: _verdict(outcome) for side, outcome in told if outcome is not None}

    def result(self, stage: str | None = None) -> Result | None:
        """The outcomes of the sides that were not opponents. No outcome counts as a draw."""
        told, played = self.outcomes, dict.fromkeys(each.policy for each in self.episodes)
        own = {side: told.get(side, 0) for side in played if side not in self.opponents}
        return Result(stage=stage, outcomes=own) if own else None


def _verdict(outcome: float) -> Verdict:
    return 1 if outcome > 0 else -1 if outcome < 0 else 0
