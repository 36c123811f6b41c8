"""The players of the sides that do not learn: scripts, random play, and policies new or past."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from rollcast.actors.policies.base import Policy, UniformPolicy
from rollcast.actors.policies.scripted import scripted
from rollcast.shared.config.schema import Config
from rollcast.shared.config.teams import Player
from rollcast.shared.data.spaces import ActionCodec
from rollcast.shared.data.spec import Spec


class Opponents:
    """Its owner fills `stored`. A policy that has nothing there is played by its newest self."""

    def __init__(
        self,
        casts: Sequence[Mapping[str, Player]],
        spec: Spec,
        newest: Mapping[str, Policy],
        random: np.random.Generator,
    ) -> None:
        self._casts, self._newest, self._random = casts, newest, random
        self._fixed: dict[tuple[str, Player], Policy] = {}
        for side, player in dict.fromkeys(pair for cast in casts for pair in cast.items()):
            own = spec.sides[side]
            if player.kind == "random":
                self._fixed[side, player] = UniformPolicy(ActionCodec(own.action), random)
            elif player.kind == "script":
                self._fixed[side, player] = scripted(player.name, own, random, f"The {side} player")
        self.wanted = {player for cast in casts for player in cast.values() if player.when}
        self.stored: dict[Player, list[Policy]] = {}  # each game draws one
        self.games_with_stored = 0

    def cast(self, stage: int) -> dict[str, Policy]:
        cast = self._casts[stage]
        self.games_with_stored += any(player.when for player in cast.values())
        return {side: self._fixed.get((side, own)) or self._draw(own) for side, own in cast.items()}

    def _draw(self, player: Player) -> Policy:
        choices = self.stored.get(player) or [self._newest[player.name]]
        return choices[self._random.integers(len(choices))]


def evaluation_cast(config: Config, at_hand: Collection[str]) -> dict[str, Player]:
    """The players of `eval.stage`. A policy that is at hand plays its own side, to be scored."""
    return {s: player for s, player in config.casts[config.eval_stage].items() if s not in at_hand}
