"""Decides what goes into `checkpoints/`, and when: matched snapshots, and evaluated policies."""

from rollcast.broker.data.learner_feed import LearnerFeed
from rollcast.broker.storage.write_ahead_log import WriteAheadLog
from rollcast.shared.config.schema import CheckpointSettings
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.protocol.league import Past
from rollcast.shared.protocol.status import Evaluation
from rollcast.shared.storage.checkpoints import BestPolicy, Checkpoint, Checkpoints
from rollcast.shared.telemetry.stopwatch import Stopwatch


class Checkpointer:
    def __init__(
        self,
        checkpoints: Checkpoints,
        settings: CheckpointSettings,
        write_ahead_log: WriteAheadLog,
        stopwatch: Stopwatch,
        latest: Checkpoint | None,
    ) -> None:
        self._checkpoints = checkpoints
        self._settings = settings
        self._write_ahead_log = write_ahead_log
        self._stopwatch = stopwatch
        self._saved = latest.number if latest else -1
        self.due = -float("inf")
        self.best = checkpoints.best()

    def save(self, feeds: dict[str, LearnerFeed], env_steps: int, now: float) -> None:
        """Write the newest matched snapshots, unless they are on disk already."""
        matched = {name: feed.matched for name, feed in feeds.items() if feed.matched}
        number = sum(each.bundle for each in matched.values())
        if not matched or len(matched) < len(feeds) or number <= self._saved:
            return
        self._stopwatch.enter("checkpoint")
        self._write_ahead_log.sync()  # so that no checkpoint is ahead of the log
        policies = {
            name: each.model_copy(update={"priorities": feeds[name].source.stored()})
            for name, each in matched.items()
        }
        self._checkpoints.save(
            Checkpoint(env_steps=env_steps, policies=policies), self._settings.keep
        )
        self._write_ahead_log.record_checkpoint()
        self._saved, self.due = number, now + self._settings.interval

    def keep_evaluated(self, evaluated: Past) -> None:
        if keep := self._settings.keep_evaluated:
            self._write_ahead_log.sync()
            self._checkpoints.evaluated.save_thinned(evaluated, keep)

    def update_best(
        self, policy: str, artefact: Artefact, evaluation: Evaluation, is_relative: bool = False
    ) -> None:
        """Keep the policy if its return is at least the best so far.

        Returns against opponents that learn (`is_relative`) all count as equal, so the newest wins.
        """

        def rank(score: Evaluation) -> tuple[bool, float, int]:
            mean_return = 0 if is_relative else score.mean_return
            return score.is_mostly_whole, mean_return, score.weights_version

        best = self.best.policies.get(policy)
        if evaluation.episodes and (best is None or rank(evaluation) >= rank(best.evaluation)):
            self.best.policies[policy] = BestPolicy(evaluation=evaluation, artefact=artefact)
            self._write_ahead_log.sync()  # so that a power cut does not leave it ahead of the log
            self._checkpoints.save_best(self.best)
