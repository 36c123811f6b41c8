"""The data source of off-policy algorithms: batches sampled from replay, at a set ratio."""

import math
from pathlib import Path

import numpy as np

from rollcast.broker.data.rate_limiter import RateLimiter
from rollcast.broker.data.source import Allowance, DataSource
from rollcast.broker.replay.batches import BatchReader
from rollcast.broker.replay.demos import buffer_of, demonstrated_episodes, joined
from rollcast.broker.replay.samplers import Priorities, uniform_rows
from rollcast.broker.replay.sizing import batch_bytes
from rollcast.broker.storage.store import Store
from rollcast.shared import seeds
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.bundle import Bundle, Transitions
from rollcast.shared.errors import Malformed
from rollcast.shared.records import Array
from rollcast.shared.schedule import Schedule
from rollcast.shared.storage.checkpoints import StoredPriorities
from rollcast.shared.storage.ledger import RateLimiterState

_BUNDLE_BATCHES = 8
_BUNDLE_BYTES = 64 << 20
_CORRECTION_DRAWS = 1 / 16  # of each in a batch, at most, so that a first few do not swamp it

_PROBE_SIZE = 64
_PROBE_ROWS = 5_000  # the newest, which a policy much like the present one has made
_PROBE_TAIL = 0.02  # rewards are followed until the discount is this small
_PROBE_STEPS = 500  # or for this long


class ReplaySource(DataSource):
    warms_up = True

    def __init__(self, config: Config, policy: str, store: Store, schedule: Schedule) -> None:
        assert isinstance(config.algo, OffPolicySettings)
        assert store.spec
        spec = store.spec.policies[policy]
        self._config, self._algo = config, config.algo
        self._schedule = schedule
        self._scaler = store.scalers[policy]
        self._demos = None
        if config.demos.path:
            episodes = demonstrated_episodes(Path(config.demos.path), spec)
            self._demos = BatchReader(buffer_of(episodes, spec), spec, config.algo)
            self._scaler.include(episodes)  # they may hold the only rewards so far
        self._policy = policy
        self._store = store
        self._buffer = store.buffers[policy]
        self._reader = BatchReader(self._buffer, spec, config.algo)
        self._counts = store.ledger.policies[policy]
        self._rows: dict[int, Array] = {}  # of each bundle whose errors have yet to come back
        self._priorities = None
        if config.replay.prioritized:
            self._priorities = Priorities(self._buffer, config.replay.alpha)

        sampled = min(progress.batches for progress in self._counts.progress.values())
        self._random = np.random.default_rng(seeds.derive(config.seed, "replay", policy, sampled))
        self._probe_random = self._random.spawn(1)[0]  # probes come by the clock
        settings = (self._algo.updates_per_step, self._algo.warmup_steps)
        stored = store.ledger.tally.rate_limiters.get(policy)
        self.limiter = RateLimiter(
            *settings,
            bundle=max(1, min(_BUNDLE_BATCHES, _BUNDLE_BYTES // batch_bytes(config, spec))),
            inserted=self._counts.transitions,
            sampled=sampled,
            skipped=stored.skipped if stored else 0.0,
        )
        if stored and (stored.ratio, stored.warmup) != settings:
            self.limiter.start_afresh()
        self._began_at = (self._earning_steps, sampled)
        self._sample_age: float | None = None
        self._count_inserts()

    @property
    def owed(self) -> int:
        return self.limiter.owed if self._buffer.size else 0

    @property
    def is_starved(self) -> bool:
        return self.owed < self.limiter.bundle

    @property
    def shortfall(self) -> int:
        """The transitions that must yet arrive before a bundle is due."""
        limiter = self.limiter
        return math.ceil(limiter.room - (limiter.window - limiter.bundle) / limiter.ratio - 1e-6)

    def allowance(self, actors: int) -> Allowance:
        """While learners lack data every actor gets credit, so a slow actor blocks no other."""
        limiter = self.limiter
        limiter.inserted = self._counts.transitions
        # Rows that are logged but not yet inserted earn batches, even while the buffer is empty.
        owed = limiter.owed if self._counts.rows > self._buffer.end else self.owed
        return Allowance(limiter.chunk, math.inf if owed < limiter.bundle else limiter.room)

    def due(self, number: int, *, is_draining: bool) -> int:
        return min(self.owed, self.limiter.bundle) if is_draining or not self.is_starved else 0

    def on_insert(self) -> None:
        self._count_inserts()
        if self._priorities:
            # A reading gives new rows their priorities, so that must not be left to the clock.
            self._priorities.readings()

    def draw(self, number: int, batches: int) -> Bundle:
        config, algo, steps = self._config, self._algo, self._store.ledger.env_steps
        bundle = Bundle(
            number=number, first_batch=self.limiter.sampled, batches=batches, env_steps=steps
        )
        bundle.progress = self._schedule.progress(steps)
        if batches == 0:
            return bundle
        self.limiter.sampled += batches
        reader, each = self._reader, self._reader.samples_per_draw
        draws = algo.batch_size // each
        corrections = self._buffer.corrections()
        recorded, corrected = self._demonstrated(draws, len(corrections))
        shown = recorded + corrected
        shape = (batches, draws - shown)
        if self._priorities:
            beta = config.replay.beta + (1 - config.replay.beta) * bundle.progress
            rows, importance = self._priorities.sample(shape, beta, self._random)
            importance = np.pad(importance, ((0, 0), (0, shown)), constant_values=1)
            bundle.importance = importance.repeat(each, axis=1)
        else:
            rows = uniform_rows(self._buffer, shape, self._random)
        samples = reader.samples_for(rows, self._random)
        if self._priorities:
            self._rows[number] = samples.reshape(batches, -1)
        self._sample_age = self._buffer.end - 1 - float(rows.mean())
        bundle.transitions = reader.transitions(samples, algo.n_step)
        if self._demos and recorded:
            rows = uniform_rows(self._demos.buffer, (batches, recorded), self._random)
            bundle.transitions = joined(bundle.transitions, self._read(self._demos, rows))
        if corrected:
            rows = self._random.choice(corrections, (batches, corrected))
            bundle.transitions = joined(bundle.transitions, self._read(reader, rows))
            # With memory a draw is a window, which may hold the policy's own steps too.
            bundle.corrections = corrected if each == 1 else 0
        bundle.scales = self._scaler.scales(self._counts)
        bundle.reward_scale = self._scaler.reward_scale(self._counts)
        return bundle

    def probe(self) -> Transitions | None:
        """Recent steps with their observed discounted returns, to compare Q-values with."""
        buffer, algo = self._buffer, self._algo
        recent = np.arange(max(buffer.oldest, buffer.end - _PROBE_ROWS), buffer.end)
        recent = recent[buffer.is_transition(recent)]
        if not recent.size:
            return None
        draws = min(_PROBE_SIZE, algo.batch_size) // self._reader.samples_per_draw
        rows = self._probe_random.choice(recent, (1, draws))
        samples = self._reader.samples_for(rows, self._probe_random)
        horizon = -math.log(_PROBE_TAIL) / max(1 - algo.gamma, 1e-9)
        return self._reader.transitions(samples, min(_PROBE_STEPS, round(horizon)))

    def readings(self) -> dict[str, float]:
        limiter = self.limiter
        found = {
            "owed_batches": self.owed,
            "replay_sampled_batches": limiter.sampled,
            "replay_target_ratio": limiter.ratio,
        }
        steps_before, sampled_before = self._began_at
        if steps := self._earning_steps - steps_before:
            found["replay_ratio"] = (limiter.sampled - sampled_before) / steps
        if self._sample_age is not None:
            found["replay_sample_age_steps"] = self._sample_age
        return found | (self._priorities.readings() if self._priorities else {})

    def update_priorities(self, number: int, errors: Array) -> None:
        rows = self._rows.get(number)
        if (
            not self._priorities
            or rows is None
            or errors.shape != (len(rows), self._algo.batch_size)
        ):
            raise Malformed(f"errors of shape {errors.shape} do not belong to bundle {number}")
        self._priorities.update(rows, errors[:, : rows.shape[1]])  # demonstrations have none

    def retire(self, number: int) -> None:
        self._rows.pop(number, None)

    def stored(self) -> StoredPriorities | None:
        return self._priorities.stored() if self._priorities else None

    def restore(self, stored: StoredPriorities | None) -> None:
        if self._priorities and stored:
            self._priorities.restore(stored)

    def _demonstrated(self, draws: int, corrections: int) -> tuple[int, int]:
        """How many of a batch's draws are of recordings, and how many of corrections."""
        shown = min(draws - 1, math.ceil(self._config.demos.share * draws))
        recorded = self._demos.buffer.size if self._demos else 0
        in_proportion = shown * corrections / (corrections + recorded or 1)
        corrected = math.ceil(min(in_proportion, corrections * _CORRECTION_DRAWS))
        return (shown - corrected if self._demos else 0), corrected

    def _read(self, reader: BatchReader, rows: Array) -> Transitions:
        return reader.transitions(reader.samples_for(rows, self._random), self._algo.n_step)

    def _count_inserts(self) -> None:
        limiter = self.limiter
        limiter.inserted = self._counts.transitions
        if self._config.env.realtime:
            limiter.skip_owed(down_to=limiter.window)
        self._store.ledger.tally.rate_limiters[self._policy] = RateLimiterState(
            ratio=limiter.ratio, warmup=limiter.warmup, skipped=limiter.skipped
        )

    @property
    def _earning_steps(self) -> int:
        return max(0, self.limiter.inserted - self.limiter.warmup)
