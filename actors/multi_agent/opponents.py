"""The players of the sides that do not learn: scripts, random play, and policies new or past."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from rollcast.actors.env_loop import OpponentFn
from rollcast.actors.multi_agent.seating import Lineup
from rollcast.actors.policies.base import Policy, UniformPolicy
from rollcast.actors.policies.loading import is_playable, trained
from rollcast.actors.policies.scripted import scripted
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.config.schema import Config
from rollcast.shared.config.teams import Player
from rollcast.shared.data.spec import Spec
from rollcast.shared.protocol.league import Past

_TURN_BASED_STAY = 4  # times as many games, which may be over in a few steps


class Opponents:
    """Chooses each game's opponents.

    A stage's lineups take turns. The caller puts past policies in `stored`. Where there are none,
    the newest weights play.
    """

    def __init__(
        self,
        lineups_by_stage: Sequence[Sequence[Lineup]],
        spec: Spec,
        newest: Mapping[str, Policy],
        random: np.random.Generator,
        person: Policy | None = None,
    ) -> None:
        self._lineups = [itertools.cycle(lineups) for lineups in lineups_by_stage]
        self._newest, self._random = newest, random
        self._stay = _TURN_BASED_STAY if spec.seats else 1
        lineups = list(itertools.chain(*lineups_by_stage))
        self._fixed: dict[tuple[str, Player], Policy] = {}
        for side, player in dict.fromkeys(pair for players in lineups for pair in players.items()):
            own = spec.roles[side]
            if player.kind == "random":
                self._fixed[side, player] = UniformPolicy(own, random)
            elif player.kind == "human" and person:
                self._fixed[side, player] = person
            elif player.kind == "script":
                self._fixed[side, player] = scripted(player.name, own, random, f"The {side} player")
        self.wanted = {player for players in lineups for player in players.values() if player.when}
        self.stored: dict[Player, list[Policy]] = {}  # each game draws one
        self.games_with_stored = 0

    def for_stage(self, stage: int) -> dict[str, Policy]:
        players = next(self._lineups[stage])
        self.games_with_stored += any(player.when for player in players.values())
        return {
            side: self._fixed.get((side, own)) or self._draw(own) for side, own in players.items()
        }

    def always(self, stage: int) -> OpponentFn:
        """That stage's, whichever the environment has drawn."""
        return lambda _: self.for_stage(stage)

    def wants_past(self, games: int) -> bool:
        """Past opponents are replaced once they have played that many games.

        They are shared between games because each one in play costs a forward pass at every step.
        """
        is_due = self.games_with_stored >= self._stay * games
        return bool(self.wanted) and (is_due or not self.stored)

    def set_past(self, past: Past, calf: CalfSettings, *, samples: bool) -> None:
        self.games_with_stored = 0
        self.stored = {
            player: [trained(artefact, calf, self._random, samples=samples)]
            for player in self.wanted
            if (artefact := past.policies.get(player.name)) and is_playable(artefact, calf)
        }

    def _draw(self, player: Player) -> Policy:
        choices = self.stored.get(player) or [self._newest[player.name]]
        return choices[self._random.integers(len(choices))]


def with_each_wrapped(
    policies: Mapping[str, Policy], opponent_fn: OpponentFn, wrap: Callable[[Policy, str], Policy]
) -> tuple[dict[str, Policy], OpponentFn]:
    """`wrap` is called once for each player of a game, and the role that it plays."""
    wrapped: dict[tuple[Policy, str], Policy] = {}

    def each_of(players: Mapping[str, Policy]) -> dict[str, Policy]:
        for role, policy in players.items():
            wrapped[policy, role] = wrapped.get((policy, role)) or wrap(policy, role)
        return {role: wrapped[policy, role] for role, policy in players.items()}

    return each_of(policies), lambda stage: each_of(opponent_fn(stage))


def evaluation_opponents(config: Config, at_hand: Collection[str]) -> dict[str, Player]:
    """The opponents in `eval.stage`, except on sides whose own policy is being evaluated."""
    return {
        s: player
        for s, player in config.opponents_by_stage[config.eval_stage].items()
        if s not in at_hand
    }
