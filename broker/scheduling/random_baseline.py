"""Measures the return of random play, which a policy that learns must beat."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from rollcast.shared.config.schema import Config
from rollcast.shared.data.rows import Episode
from rollcast.shared.data.statistics import Moments
from rollcast.shared.protocol.status import RandomReturn

_ENOUGH_EPISODES = 5
_FINISHED_SHARE = 0.8  # of a warm-up's steps, or only its shortest episodes would be counted


class RandomBaseline:
    """The warm-up's episodes cost nothing. If too few end in it, the evaluator plays some."""

    def __init__(self, config: Config, returns: dict[str, RandomReturn]) -> None:
        self._returns = returns  # the ledger's
        self._is_possible = not config.calf.is_on  # a shield allows no random play
        self._enough = min(_ENOUGH_EPISODES, config.eval.episodes)
        is_simulator = config.env_kind.has_factory and not config.env.realtime
        self._may_ask = self._is_possible and is_simulator and config.eval.interval > 0
        self._warm_up: dict[str, Moments] = {}
        self._finished_steps: Counter[str] = Counter()

    def take_warm_up(self, policy: str, episodes: Sequence[Episode], transitions: int) -> None:
        """A chunk's episodes, while that policy is untrained and has had `transitions` in all."""
        if own := [each for each in episodes if each.policy == policy and _is_random(each)]:
            self._warm_up[policy] = _moments(own).after(self._warm_up.get(policy))
            self._finished_steps[policy] += sum(each.length for each in own)
        is_fair = self._finished_steps[policy] >= max(1, _FINISHED_SHARE * transitions)
        if is_fair and self._is_possible:
            self._returns[policy] = _summary(self._warm_up[policy])
        else:
            self._returns.pop(policy, None)

    def take_evaluation(self, policy: str, episodes: Sequence[Episode]) -> None:
        if own := [each for each in episodes if each.policy == policy and _is_random(each)]:
            self._returns[policy] = _summary(_moments(own))

    def asks_evaluator(self, policies: Collection[str]) -> bool:
        """It is true once at most, however that evaluation goes."""
        counts = (self._returns[n].episodes if n in self._returns else 0 for n in policies)
        asks, self._may_ask = self._may_ask and min(counts) < self._enough, False
        return asks


def _is_random(episode: Episode) -> bool:
    return episode.ending != "interrupted" and "corrections" not in episode.info


def _moments(episodes: Sequence[Episode]) -> Moments:
    return Moments.of(np.array([[each.episode_return] for each in episodes]))


def _summary(moments: Moments) -> RandomReturn:
    mean, std = moments.mean.item(), moments.variance.item() ** 0.5
    return RandomReturn(episodes=moments.count, mean_return=mean, std_return=std)
