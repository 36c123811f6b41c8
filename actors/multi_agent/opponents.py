"""The players of the sides that do not learn: scripts, random play, and policies new or past."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from rollcast.actors.policies.base import Policy, UniformPolicy
from rollcast.actors.policies.loading import is_playable, trained
from rollcast.actors.policies.scripted import scripted
from rollcast.shared.config.calf import CalfSettings
from rollcast.shared.config.schema import Config
from rollcast.shared.config.teams import Player
from rollcast.shared.data.spaces import ActionCodec
from rollcast.shared.data.spec import Spec
from rollcast.shared.protocol.league import Past


class Opponents:
    """Chooses each game's opponents.

    The caller puts past policies in `stored`. Where there are none, the newest weights play.
    """

    def __init__(
        self,
        opponents_by_stage: Sequence[Mapping[str, Player]],
        spec: Spec,
        newest: Mapping[str, Policy],
        random: np.random.Generator,
    ) -> None:
        self._opponents_by_stage, self._newest, self._random = opponents_by_stage, newest, random
        self._fixed: dict[tuple[str, Player], Policy] = {}
        for side, player in dict.fromkeys(
            pair for players in opponents_by_stage for pair in players.items()
        ):
            own = spec.sides[side]
            if player.kind == "random":
                self._fixed[side, player] = UniformPolicy(ActionCodec(own.action), random)
            elif player.kind == "script":
                self._fixed[side, player] = scripted(player.name, own, random, f"The {side} player")
        self.wanted = {
            player for players in opponents_by_stage for player in players.values() if player.when
        }
        self.stored: dict[Player, list[Policy]] = {}  # each game draws one
        self.games_with_stored = 0

    def for_stage(self, stage: int) -> dict[str, Policy]:
        players = self._opponents_by_stage[stage]
        self.games_with_stored += any(player.when for player in players.values())
        return {
            side: self._fixed.get((side, own)) or self._draw(own) for side, own in players.items()
        }

    def wants_past(self, games: int) -> bool:
        """Past opponents are replaced once they have played that many games.

        They are shared between games because each one in play costs a forward pass at every step.
        """
        return bool(self.wanted) and (not self.stored or self.games_with_stored >= games)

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


def evaluation_opponents(config: Config, at_hand: Collection[str]) -> dict[str, Player]:
    """The opponents in `eval.stage`, except on sides whose own policy is being evaluated."""
    return {
        s: player
        for s, player in config.opponents_by_stage[config.eval_stage].items()
        if s not in at_hand
    }
