"""Sets up each policy's feed to its learners, as a run begins or is taken up again."""

import logging

from rollcast.broker.data.learner_feed import SOURCES, LearnerFeed
from rollcast.broker.storage.store import Store
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.schedule import Schedule
from rollcast.shared.storage.checkpoints import Checkpoint
from rollcast.shared.storage.ledger import Ledger
from rollcast.shared.telemetry.stopwatch import Stopwatch

log = logging.getLogger(__name__)


def reconcile(ledger: Ledger, checkpoint: Checkpoint | None) -> None:
    """Bring the learners' progress into line with the checkpoint that they will start from."""
    if checkpoint:  # if the log has lost its tail, this may know of later bundles
        for policy, saved in checkpoint.policies.items():
            progress = ledger.counts(policy).progress
            for part in progress:
                progress[part] = max(progress[part], saved.progress[part], key=lambda p: p.bundle)
    elif ledger.has_checkpoint:  # new networks take the lost ones' place, and are owed every batch
        log.warning("Training new networks, since the run's checkpoints are lost.")
        for counts in ledger.policies.values():
            for own in counts.progress.values():
                own.batches = 0


def feeds_for(
    config: Config,
    store: Store,
    schedule: Schedule,
    stopwatch: Stopwatch,
    initial: dict[str, Artefact],
    checkpoint: Checkpoint | None = None,
) -> dict[str, LearnerFeed]:
    """There are none until the store has a spec."""
    feeds, policies = {}, store.spec.policies if store.spec else {}
    for name, policy in policies.items():
        source = SOURCES[config.algorithm.data](config.of(name), name, store, schedule)
        progress = store.ledger.counts(name).progress
        feeds[name] = LearnerFeed(policy, source, progress, stopwatch, initial.get(name))
        if checkpoint:
            feeds[name].restore(checkpoint.policies[name])
        elif len(policies) > 1:  # or one that is slow to warm up would delay checkpoints
            feeds[name].request_snapshot()
    return feeds
