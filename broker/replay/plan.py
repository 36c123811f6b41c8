"""The data plan of off-policy algorithms: batches sampled from replay, at a set ratio."""

import math

import numpy as np

from rollcast.broker.rate_limiter import RateLimiter
from rollcast.broker.replay.samplers import Priorities, StoredPriorities, uniform_rows
from rollcast.broker.replay.sizing import batch_bytes
from rollcast.broker.storage.ledger import Pace
from rollcast.broker.storage.store import Store
from rollcast.shared import seeds
from rollcast.shared.bundle import Bundle, Transitions
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import Malformed
from rollcast.shared.records import Array
from rollcast.shared.spec import PolicySpec

_BUNDLE_BATCHES = 8
_BUNDLE_BYTES = 16 << 20

_PROBE_SIZE = 64
_PROBE_ROWS = 5_000  # the newest, which a policy much like the present one has made
_PROBE_TAIL = 0.02  # rewards are followed until the discount is this small
_PROBE_STEPS = 500  # or for this long


class ReplayPlan:
    def __init__(self, config: Config, policy: str, spec: PolicySpec, store: Store) -> None:
        self._config = config
        self._policy = policy
        self._store = store
        self._buffer = store.buffers[policy]
        self._counts = store.ledger.policies[policy]
        self._rows: dict[int, Array] = {}  # of each bundle whose errors have yet to come back
        self._priorities = None
        if config.replay.prioritized:
            self._priorities = Priorities(self._buffer, config.replay.alpha)

        sampled = min(progress.batches for progress in self._counts.progress.values())
        self._random = np.random.default_rng(seeds.derive(config.seed, "replay", policy, sampled))
        pace = (config.algo.updates_per_step, config.algo.warmup_steps)
        stored = store.ledger.tally.paces.get(policy)
        self.limiter = RateLimiter(
            *pace,
            bundle=max(1, min(_BUNDLE_BATCHES, _BUNDLE_BYTES // batch_bytes(config, spec))),
            inserted=self._counts.transitions,
            sampled=sampled,
            forgiven=stored.forgiven if stored else 0.0,
        )
        if stored and (stored.ratio, stored.warmup) != pace:
            self.limiter.start_afresh()
        self._began_at = (self._earning_steps, sampled)
        self._sample_age: float | None = None
        self.take_stock()

    @property
    def owed(self) -> int:
        return self.limiter.owed if self._buffer.size else 0

    def take_stock(self) -> None:
        """Account for the rows that have arrived."""
        limiter = self.limiter
        limiter.inserted = self._counts.transitions
        if self._config.env.realtime:
            limiter.forgive(down_to=limiter.window)
        self._store.ledger.tally.paces[self._policy] = Pace(
            ratio=limiter.ratio, warmup=limiter.warmup, forgiven=limiter.forgiven
        )

    def draw(self, number: int, batches: int) -> Bundle:
        config = self._config
        bundle = Bundle(number=number, first_batch=self.limiter.sampled, batches=batches)
        if batches == 0:
            return bundle
        self.limiter.sampled += batches
        shape = (batches, config.algo.batch_size)
        if self._priorities:
            progress = min(1.0, self._store.ledger.env_steps / config.steps)
            beta = config.replay.beta + (1 - config.replay.beta) * progress
            rows, bundle.importance = self._priorities.sample(shape, beta, self._random)
            self._rows[number] = rows
        else:
            rows = uniform_rows(self._buffer, shape, self._random)
        self._sample_age = self._buffer.end - 1 - float(rows.mean())
        bundle.transitions = self._buffer.transitions(
            rows, gamma=config.algo.gamma, n_step=config.algo.n_step
        )
        bundle.moments = dict(self._counts.moments)
        return bundle

    def probe(self) -> Transitions | None:
        """Recent steps, each with the rewards that followed it, to hold Q-values against."""
        buffer, algo = self._buffer, self._config.algo
        recent = np.arange(max(buffer.oldest, buffer.end - _PROBE_ROWS), buffer.end)
        recent = recent[buffer.is_transition(recent)]
        if not recent.size:
            return None
        rows = self._random.choice(recent, (1, min(_PROBE_SIZE, algo.batch_size)))
        horizon = -math.log(_PROBE_TAIL) / max(1 - algo.gamma, 1e-9)
        return buffer.transitions(rows, gamma=algo.gamma, n_step=min(_PROBE_STEPS, round(horizon)))

    def readings(self) -> dict[str, float]:
        limiter = self.limiter
        found = {
            "owed_batches": self.owed,
            "replay_size": self._buffer.size,
            "replay_bytes": self._buffer.bytes,
            "replay_inserted": limiter.inserted,
            "replay_sampled_batches": limiter.sampled,
            "replay_target_ratio": limiter.ratio,
        }
        steps_before, sampled_before = self._began_at
        if steps := self._earning_steps - steps_before:
            found["replay_ratio"] = (limiter.sampled - sampled_before) / steps
        if self._sample_age is not None:
            found["replay_sample_age_steps"] = self._sample_age
        return found | (self._priorities.readings() if self._priorities else {})

    def feed_back(self, number: int, errors: Array) -> None:
        rows = self._rows.get(number)
        if self._priorities is None or rows is None or errors.shape != rows.shape:
            raise Malformed(f"errors of shape {errors.shape} do not belong to bundle {number}")
        self._priorities.update(rows, errors)

    def retire(self, number: int) -> None:
        self._rows.pop(number, None)

    def stored(self) -> StoredPriorities | None:
        return self._priorities.stored() if self._priorities else None

    def restore(self, stored: StoredPriorities | None) -> None:
        if self._priorities and stored:
            self._priorities.restore(stored)

    @property
    def _earning_steps(self) -> int:
        return max(0, self.limiter.inserted - self.limiter.warmup)
