"""Decides what goes into `checkpoints/`, and when: matched snapshots, and the best policy."""

from rollcast.broker.feed import Feed
from rollcast.broker.storage.checkpoints import BestPolicy, Checkpoint, Checkpoints
from rollcast.broker.storage.journal import Journal
from rollcast.shared.artefact import Artefact
from rollcast.shared.config.schema import CheckpointSettings
from rollcast.shared.status import Evaluation
from rollcast.shared.stopwatch import Stopwatch


class Keeper:
    def __init__(
        self,
        checkpoints: Checkpoints,
        settings: CheckpointSettings,
        journal: Journal,
        stopwatch: Stopwatch,
        latest: Checkpoint | None,
    ) -> None:
        self._checkpoints = checkpoints
        self._settings = settings
        self._journal = journal
        self._stopwatch = stopwatch
        self._saved = latest.number if latest else -1
        self.due = -float("inf")
        self.best = checkpoints.best()

    def save(self, feeds: dict[str, Feed], env_steps: int, now: float) -> None:
        """Write the newest matched snapshots, unless they are on disk already."""
        matched = {name: feed.matched for name, feed in feeds.items() if feed.matched}
        number = sum(each.bundle for each in matched.values())
        if not matched or len(matched) < len(feeds) or number <= self._saved:
            return
        self._stopwatch.enter("checkpoint")
        self._journal.sync()  # so that no checkpoint is ahead of the log
        policies = {
            name: each.model_copy(update={"priorities": feeds[name].plan.stored()})
            for name, each in matched.items()
        }
        self._checkpoints.save(
            Checkpoint(env_steps=env_steps, policies=policies), self._settings.keep
        )
        self._journal.record_checkpoint()
        self._saved, self.due = number, now + self._settings.interval

    def consider(
        self, policy: str, artefact: Artefact, evaluation: Evaluation, is_relative: bool = False
    ) -> None:
        """Keep it if it is the best so far, or the newest of those. Relative scores are equal."""

        def rank(score: Evaluation) -> tuple[bool, float, int]:
            is_mostly_whole = score.episodes > score.crashes
            return is_mostly_whole, 0 if is_relative else score.mean_return, score.weights_version

        best = self.best.policies.get(policy)
        if evaluation.episodes and (best is None or rank(evaluation) >= rank(best.evaluation)):
            self.best.policies[policy] = BestPolicy(evaluation=evaluation, artefact=artefact)
            self._journal.sync()  # so that a power cut does not leave it ahead of the log
            self._checkpoints.save_best(self.best)
