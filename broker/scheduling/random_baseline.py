"""Measures the return of random play, which a policy that learns must beat."""

from collections.abc import Collection, Iterable

import numpy as np

from rollcast.shared.config.schema import Config
from rollcast.shared.data.rows import Episode
from rollcast.shared.data.statistics import Moments
from rollcast.shared.protocol.status import RandomReturn

_ENOUGH_EPISODES = 5


class RandomBaseline:
    """The warm-up's episodes cost nothing. If too few end in it, the evaluator plays some."""

    def __init__(self, config: Config, returns: dict[str, RandomReturn]) -> None:
        self._returns = returns  # the ledger's
        self._is_possible = not config.calf.is_on  # a shield allows no random play
        self._enough = min(_ENOUGH_EPISODES, config.eval.episodes)
        is_simulator = config.env_kind.has_factory and not config.env.realtime
        self._may_ask = self._is_possible and is_simulator and config.eval.interval > 0

    def count(self, episodes: Iterable[Episode]) -> None:
        """The caller knows that no trained policy played them."""
        for episode in episodes if self._is_possible else ():
            if episode.ending == "interrupted" or "corrections" in episode.info:
                continue
            moments = Moments.of(np.array([[episode.episode_return]]))
            if known := self._returns.get(episode.policy):
                mean, std = np.array([[known.mean_return], [known.std_return]])
                moments = moments.after(Moments(count=known.episodes, mean=mean, variance=std**2))
            self._returns[episode.policy] = RandomReturn(
                episodes=moments.count,
                mean_return=moments.mean.item(),
                std_return=moments.variance.item() ** 0.5,
            )

    def asks_evaluator(self, policies: Collection[str]) -> bool:
        """It is true once at most, however that evaluation goes."""
        counts = (self._returns[n].episodes if n in self._returns else 0 for n in policies)
        asks, self._may_ask = self._may_ask and min(counts) < self._enough, False
        return asks
