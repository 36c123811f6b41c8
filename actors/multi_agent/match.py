"""One game as an actor follows it: who plays each side, and how it has gone for them."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from rollcast.actors.policies.base import Policy
from rollcast.shared.data.rows import Episode
from rollcast.shared.protocol.league import OUTCOME, Result, Verdict, verdict_of

_MAX_EPISODES = 10_000  # agents may go on joining for ever


@dataclass
class Match:
    env_index: int
    stage: int
    opponents: Mapping[str, Policy]  # for the sides and seats that their own policy does not play
    seats: Mapping[str, str] = field(default_factory=dict)  # of a turn-based game, with their sides
    seat_outcomes: Mapping[str, Verdict] = field(default_factory=dict)  # once it is over
    playing: dict[int, str] = field(default_factory=dict)  # each slot's role
    episodes: deque[Episode] = field(default_factory=lambda: deque(maxlen=_MAX_EPISODES))
    is_whole: bool = False  # it was played to its end, and every return is known
    has_lost_reward: bool = False  # one was NaN or infinite

    def role_of(self, side: str, agent_index: int) -> str:
        """An agent goes by its side, or by its seat if an opponent has that."""
        seat = list(self.seats)[agent_index] if self.seats else side
        return seat if seat in self.opponents else side

    @property
    def own_episodes(self) -> list[Episode]:
        return [each for each in self.episodes if each.policy not in self.opponents]

    @property
    def outcomes(self) -> dict[str, Verdict]:
        """Each role's outcome, from the last of its agents to report one.

        Agents that die early cannot know how the game ends. A side that has played itself has none.
        """
        if self.seats:
            roles = [self.role_of(side, index) for index, side in enumerate(self.seats.values())]
            return {
                role: self.seat_outcomes[seat]
                for seat, role in zip(self.seats, roles, strict=True)
                if seat in self.seat_outcomes and roles.count(role) == 1
            }
        told = ((each.policy, each.info.get(OUTCOME)) for each in self.episodes)
        return {side: verdict_of(outcome) for side, outcome in told if outcome is not None}

    def result(self, stage: str | None = None) -> Result | None:
        """The outcomes of the sides that were not opponents. No outcome counts as a draw."""
        told = self.outcomes
        played = told if self.seats else dict.fromkeys(each.policy for each in self.episodes)
        own = {side: told.get(side, 0) for side in played if side not in self.opponents}
        return Result(stage=stage, outcomes=own) if own else None
