"""Decides when the policy is evaluated, and remembers what each evaluator was given."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np

from rollcast.shared.data.artefact import Artefact
from rollcast.shared.protocol.status import Evaluation
from rollcast.shared.protocol.wire import Scores


@dataclass
class Assignment:
    env_steps: int
    artefacts: dict[str, Artefact]

    @property
    def is_random_play(self) -> bool:
        return not self.artefacts

    def summarise(self, played: Scores) -> dict[str, Evaluation]:
        scores, episodes, results = {}, played.episodes, played.results
        for policy, artefact in self.artefacts.items():
            own = [episode for episode in episodes if episode.policy == policy]
            returns = [episode.episode_return for episode in own]
            if returns or (played.crashes and not episodes):
                wins = [each.outcomes[policy] == 1 for each in results if policy in each.outcomes]
                scores[policy] = Evaluation(
                    env_steps=self.env_steps,
                    weights_version=artefact.version,
                    episodes=len(returns),
                    mean_return=float(np.mean(returns or 0)),
                    std_return=float(np.std(returns or 0)),
                    win_rate=float(np.mean(wins)) if wins else None,
                    crashes=played.crashes,
                    cut_off=sum(episode.ending == "interrupted" for episode in own),
                    matchups=[each for each in played.matchups if each.policy == policy],
                )
        return scores


class EvaluationSchedule:
    """Once in each `interval` steps, and once more for the final policy."""

    def __init__(self, interval: int, latest: dict[str, Evaluation]) -> None:
        self._interval = interval
        self._latest = latest  # the ledger's
        self._last_started = max((each.env_steps for each in latest.values()), default=0)
        self._assigned: dict[Hashable, Assignment] = {}

    @property
    def at_work(self) -> Collection[Hashable]:
        return self._assigned.keys()

    def needs_evaluation(self, artefacts: dict[str, Artefact]) -> bool:
        """A policy whose agents never appear in an evaluation is not waited for."""
        is_current = [
            self._latest[policy].weights_version == artefact.version
            for policy, artefact in artefacts.items()
            if policy in self._latest
        ]
        return bool(self._interval and artefacts) and not (is_current and all(is_current))

    def assign(self, evaluator: Hashable, work: Assignment, *, is_final: bool) -> bool:
        """Give the work to this evaluator, if it is due."""
        self._assigned.pop(evaluator, None)
        if not self.needs_evaluation(work.artefacts):
            return False
        is_time = work.env_steps // self._interval > self._last_started // self._interval
        if not (is_time or is_final):
            return False
        self._last_started = work.env_steps
        self.hand_out(evaluator, work)
        return True

    def hand_out(self, evaluator: Hashable, work: Assignment) -> None:
        self._assigned[evaluator] = work

    def take_back(self, evaluator: Hashable) -> Assignment | None:
        return self._assigned.pop(evaluator, None)
