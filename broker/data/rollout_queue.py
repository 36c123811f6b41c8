"""The data source of on-policy algorithms: each step is learnt from once, while it is fresh."""

import numpy as np

from rollcast.broker.data.source import Allowance, DataSource
from rollcast.broker.replay.batches import BatchReader
from rollcast.broker.storage.store import Store
from rollcast.shared.config.algo_settings import OnPolicySettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.bundle import Bundle
from rollcast.shared.records import Array
from rollcast.shared.schedule import Schedule

_MAX_CHUNK_STEPS = 16_384  # each may end an episode, and those must fit in a message's header


def chunk_steps(rollout_steps: int, actors: int) -> int:
    return min(_MAX_CHUNK_STEPS, rollout_steps // (2 * actors or 1))


class RolloutQueue(DataSource):
    """A bundle is one rollout, and counts as one batch.

    Actors may collect the next rollout while this one is learnt, so steps are mostly one version
    old. Credit aims at that, and leaving out what is older than `max_lag` bounds it.
    """

    warms_up = False

    def __init__(self, config: Config, policy: str, store: Store, schedule: Schedule) -> None:
        assert isinstance(config.algo, OnPolicySettings)
        self._config, self._algo = config, config.algo
        self._schedule = schedule
        self._ledger = store.ledger
        self._buffer = store.buffers[policy]
        assert store.spec
        self._reader = BatchReader(self._buffer, store.spec.policies[policy], config.algo)
        self._counts, self._scaler = store.ledger.policies[policy], store.scalers[policy]
        slowest = min(self._counts.progress.values(), key=lambda progress: progress.bundle)
        self._drawn = slowest.batches
        self._cursor = self._seen = min(slowest.cursor, self._buffer.end)
        self._waiting = np.zeros(0, np.int64)  # the numbers of the rows that are not yet drawn
        self._inserted = 0  # of the transitions in the log, those that `on_insert` has seen
        self._out: list[int] = []  # the numbers of the bundles that hold a rollout
        # If collecting stops while a rollout is learnt, a last batch of steps that overfills it
        # goes into it too, so that none is left to grow old.
        self.takes_all_waiting = False
        self._stale = 0
        self._lags = np.zeros(0)
        self.on_insert()

    @property
    def is_starved(self) -> bool:
        return self.allowance(1).room > 0

    @property
    def shortfall(self) -> int:
        """The transitions that must yet arrive before a bundle is due."""
        return self._algo.rollout_steps - len(self._waiting)

    def on_insert(self) -> None:
        buffer = self._buffer
        new = np.arange(max(self._seen, buffer.oldest), buffer.end)
        # A correction is not the policy's own choice, so it says nothing of that policy.
        is_own = buffer.is_transition(new) & ~np.isin(new, buffer.corrections())
        self._waiting = np.concatenate([self._waiting, new[is_own]])
        self._seen, self._inserted = buffer.end, self._counts.transitions
        if buffer.oldest:  # only an eviction can spoil a row that is waiting
            self._keep((self._waiting >= buffer.oldest) & buffer.is_transition(self._waiting))

    def allowance(self, actors: int) -> Allowance:
        steps = self._algo.rollout_steps
        held = len(self._waiting) + self._counts.transitions - self._inserted
        room = (1 + min(1, self._algo.max_lag) - self._unlearnt) * steps - held
        return Allowance(max(1, min(chunk_steps(steps, actors), room)), room)

    def due(self, number: int, *, is_draining: bool) -> int:
        # After a restart, a part that is catching up gets only the rollouts that the other had.
        fastest = max(self._counts.progress.values(), key=lambda progress: progress.bundle)
        if number <= fastest.bundle and self._drawn >= fastest.batches:
            return 0
        # Many epochs on a few last steps would do the final policy more harm than good.
        least = self._algo.rollout_steps // (2 if is_draining else 1)
        if len(self._waiting) >= least:
            self._keep(self._lag_of(self._waiting, number) <= self._algo.max_lag)
        return int(len(self._waiting) >= least)

    def draw(self, number: int, batches: int) -> Bundle:
        bundle = Bundle(number=number, first_batch=self._drawn, batches=batches)
        if batches:
            steps = len(self._waiting) if self.takes_all_waiting else self._algo.rollout_steps
            if self._config.env.realtime:  # they may be far ahead, and the newest are the best
                self._keep(np.arange(len(self._waiting)) >= len(self._waiting) - steps)
            rows, self._waiting = self._waiting[:steps], self._waiting[steps:]
            self._drawn += 1
            self._out.append(number)
            self._cursor = int(rows[-1]) + 1
            self._lags = self._lag_of(rows, number)
            bundle.sequences = self._reader.rollout(rows)
            bundle.scales = self._scaler.scales(self._counts)
            bundle.reward_scale = self._scaler.reward_scale(self._counts)
            # Schedules go by when these steps began, so that the last rollout still counts.
            later = len(rows) + len(self._waiting)
            bundle.env_steps = max(0, self._ledger.env_steps - later)
            bundle.progress = self._schedule.progress(bundle.env_steps)
        bundle.cursor = self._cursor
        return bundle

    def retire(self, number: int) -> None:
        self._out = [each for each in self._out if each != number]

    def readings(self) -> dict[str, float]:
        found: dict[str, float] = {"stale_steps": self._stale}
        if self._lags.size:
            found["policy_lag_versions"] = float(self._lags.mean())
            found["policy_lag_max_versions"] = float(self._lags.max())
        return found

    @property
    def _unlearnt(self) -> int:
        """Rollouts that the policy part has been given, and has not finished."""
        return sum(number > self._counts.weights_version for number in self._out)

    def _lag_of(self, rows: Array, number: int) -> Array:
        """The policy lag of each row, in versions, if it is learnt from in bundle `number`."""
        versions = self._buffer.extra("version", rows).astype(np.float64)
        lags: Array = np.maximum(0, number - 1 - versions)
        return lags

    def _keep(self, is_kept: Array) -> None:
        self._stale += int(np.count_nonzero(~is_kept))
        self._waiting = self._waiting[is_kept]
