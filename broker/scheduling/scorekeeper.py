"""Hands policies to evaluators, and stores all that follows from their scores."""

import logging
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Mapping

from rollcast.broker.data.learner_feed import LearnerFeed
from rollcast.broker.monitoring.csv_logs import CsvLogs
from rollcast.broker.monitoring.diagnosis import Comparison
from rollcast.broker.scheduling.checkpointer import Checkpointer
from rollcast.broker.scheduling.evaluations import Assignment, EvaluationSchedule
from rollcast.broker.scheduling.random_baseline import RandomBaseline
from rollcast.broker.scheduling.stop_rules import StopRules
from rollcast.shared.config.schema import ENDLESS_EPISODES_CURE, Config, EvalSettings
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.protocol.league import Past
from rollcast.shared.protocol.status import Evaluation
from rollcast.shared.protocol.wire import Scores
from rollcast.shared.storage.ledger import Ledger

log = logging.getLogger(__name__)


class Scorekeeper:
    def __init__(
        self, config: Config, ledger: Ledger, checkpointer: Checkpointer, csv_logs: CsvLogs
    ) -> None:
        self._config, self._ledger = config, ledger
        self._checkpointer, self._csv_logs = checkpointer, csv_logs
        self._schedule = EvaluationSchedule(config.eval.interval, ledger.tally.evaluations)
        self.baseline = RandomBaseline(config, ledger.tally.random_returns)
        self.stop_rules = StopRules(config.stop, ledger.tally)
        self.comparisons: dict[str, deque[Comparison]] = defaultdict(lambda: deque(maxlen=3))
        # Whoever has set a limit of their own knows that episodes reach it.
        self._warns = config.eval.max_episode_steps == EvalSettings().max_episode_steps

    @property
    def at_work(self) -> Collection[Hashable]:
        return self._schedule.at_work

    def needs_evaluation(self, artefacts: dict[str, Artefact]) -> bool:
        return self._schedule.needs_evaluation(artefacts)

    def assign(
        self, evaluator: Hashable, feeds: Mapping[str, LearnerFeed], *, is_final: bool
    ) -> dict[str, Artefact] | None:
        """The policies to score, if that is due. No policies at all ask for random play."""
        published = {name: feed.published for name, feed in feeds.items() if feed.published}
        if not published:
            return None
        is_warm = self._ledger.episodes and not any(own.is_untrained for own in feeds.values())
        if is_warm and not is_final and self.baseline.asks_evaluator(feeds):
            self._schedule.hand_out(evaluator, Assignment(self._ledger.env_steps, {}))
            return {}
        work = Assignment(self._ledger.env_steps, published)
        return published if self._schedule.assign(evaluator, work, is_final=is_final) else None

    def take_back(self, evaluator: Hashable) -> None:
        self._schedule.take_back(evaluator)

    def record(self, evaluator: Hashable, played: Scores, seconds: float) -> None:
        work = self._schedule.take_back(evaluator)
        if work is None:  # it was handed out over an earlier connection
            return
        if work.is_random_play:
            for policy in self._ledger.policies:
                self.baseline.take_evaluation(policy, played.episodes)
            return
        scores, tally = work.summarise(played), self._ledger.tally
        is_relative = self._is_relative(work, played, scores)
        # First, so that whoever reads of an evaluation can load its policy.
        self._checkpointer.keep_evaluated(Past(env_steps=work.env_steps, policies=work.artefacts))
        for policy, evaluation in scores.items():
            self._checkpointer.update_best(policy, work.artefacts[policy], evaluation, is_relative)
            self._announce(policy, evaluation)
            self._csv_logs.evaluation(seconds, policy, evaluation, tally.random_returns.get(policy))
            latest = tally.evaluations.get(policy)
            if latest is None or evaluation.weights_version >= latest.weights_version:
                tally.evaluations[policy] = evaluation
            if evaluation.episodes and (training := self._csv_logs.recent.get(policy)):
                returns = [each.episode_return for each in training]
                self.comparisons[policy].append(Comparison(evaluation, returns))
        self.stop_rules.count(
            scores, is_of_all=work.artefacts.keys() >= self._ledger.policies.keys()
        )

    def forget_stale_scores(self) -> None:
        """Make a policy with no best checkpoint due for evaluation, whatever it last scored."""
        tally = self._ledger.tally
        for policy in tally.evaluations.keys() - self._checkpointer.best.policies.keys():
            if tally.evaluations[policy].episodes:
                del tally.evaluations[policy]
                tally.reached = None
                tally.plateaus.pop(policy, None)
                tally.random_returns.pop(policy, None)

    def _is_relative(self, work: Assignment, played: Scores, scores: dict[str, Evaluation]) -> bool:
        """Against others who learn, a higher score may only mean that they were weaker.

        A team that shares its return has no such rivals. Random play in a turn-based game is soon
        beaten, and then ranks nothing.
        """
        players = self._config.opponents_by_stage[self._config.eval_stage]
        has_rivals = len({each.mean_return for each in scores.values()}) > 1 or any(
            own.kind == "policy" for side, own in players.items() if side not in work.artefacts
        )
        return has_rivals or bool(played.matchups)

    def _announce(self, policy: str, evaluation: Evaluation) -> None:
        whose = f" of {policy}" if len(self._ledger.policies) > 1 else ""
        score = f"{evaluation.mean_return:.4g}" if evaluation.episodes else "no episode ended"
        log.info("Evaluation%s at %d steps: %s.", whose, evaluation.env_steps, score)
        if evaluation.cut_off and self._warns:
            self._warns = False
            log.warning(
                "%d of %d evaluation episodes never ended, so their returns are of the first %s "
                "steps. %s",
                *(evaluation.cut_off, evaluation.episodes),
                *(f"{self._config.eval.max_episode_steps:,}", ENDLESS_EPISODES_CURE),
            )
