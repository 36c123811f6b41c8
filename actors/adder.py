"""Turns timesteps into replay rows, and leaves out steps that are not finite."""

import logging
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rollcast.actors.env_loop import Observer
from rollcast.actors.multi_agent.match import Match
from rollcast.actors.policies.base import Decision
from rollcast.emulators.pool import Pool, StepType, Timesteps
from rollcast.shared.data.rows import End, Episode, row_dtype
from rollcast.shared.protocol.league import Result
from rollcast.shared.records import Array
from rollcast.shared.telemetry.logs import Throttle
from rollcast.shared.telemetry.meter import Meter
from rollcast.shared.telemetry.metrics import SHIELD_MODES

log = logging.getLogger(__name__)

_MAX_CHUNK_BYTES = 4 << 20
_MAX_CHUNK_INFO_KEYS = 20_000  # more would not fit in a message's header
_END_OF_STEP_TYPE = np.array(
    [End.NO, End.NO, End.TERMINATED, End.TRUNCATED, End.TERMINATED], np.uint8
)


@dataclass(frozen=True)
class Experience:
    rows: dict[str, Array]  # by policy
    episodes: list[Episode]
    steps: int
    dropped: int
    results: list[Result] = field(default_factory=list)
    corrections: dict[str, Array] = field(default_factory=dict)  # indices of rows, by policy


class Adder(Observer):
    """The environment loop's observer during training.

    A step is counted once for each environment that completes a transition, however many agents it
    has.
    """

    def __init__(
        self,
        pool: Pool,
        actor: str,
        extras: Sequence[str] = (),
        stages: Sequence[str] = (),
        meter: Meter | None = None,
        first_stream: int | None = None,
    ) -> None:
        """Streams are numbered from `first_stream`. No two actors may ever share one."""
        spec, size, self._agents_per_env = pool.spec, pool.size, pool.agents_per_env
        self._actor = actor
        self._extras = extras
        self._meter = meter
        self._stages, self._has_outcomes = stages, bool(stages)
        # For each slot, its newest row, and then the action that was chosen from that row.
        self._latest = {
            name: np.zeros(size, row_dtype(own, extras)) for name, own in spec.policies.items()
        }
        self._is_open = np.zeros(size, bool)
        self._is_uncounted = np.zeros(size // pool.agents_per_env, bool)  # each env's current step
        self._next_stream = secrets.randbits(63) if first_stream is None else first_stream
        self._warnings = Throttle(log)
        self._clear()

    def decided(self, policy: str, slots: Array, decision: Decision) -> None:
        self._latest[policy]["action"][slots] = decision.actions
        for name in self._extras:
            self._latest[policy][name][slots] = decision.extras[name]
        if self._meter and "mode" in decision.extras:
            _meter_shield(self._meter, policy, decision)

    def polled(self) -> None:
        self._is_uncounted.fill(True)

    def observed(self, steps: Timesteps) -> None:
        rows = self._latest[steps.policy].take(steps.slots)  # indexing would copy field by field
        rows["step"] += 1
        rows["end"] = _END_OF_STEP_TYPE[steps.step_types]
        # A terminal row with no usable observation repeats the last, which is never learnt from.
        seen = steps.is_seen if steps.faults else slice(None)
        rows["observation"][seen] = steps.observations[seen]

        stepped = steps.step_types != StepType.FIRST.value
        whole = stepped & self._is_open[steps.slots]  # completes a transition
        for name, bad in steps.losses.items():
            self._warnings.warn(
                f"{self._actor} dropped a step, because its {name} was NaN or infinite."
            )
            whole &= ~bad
        rows["reward"] = np.where(whole, steps.rewards, 0)

        # After a dropped step a new stream begins, so the old one ends as if it were truncated.
        is_open = steps.is_seen & (rows["end"] == End.NO.value)
        opening = is_open & ~whole
        if count := int(np.count_nonzero(opening)):
            rows["stream"][opening] = self._next_stream + np.arange(count, dtype=np.uint64)
            rows["step"][opening] = rows["action"][opening] = 0
            self._next_stream += count

        is_kept = whole | opening
        if steps.corrections:
            self._correct(steps, rows, whole, is_kept)
        self._latest[steps.policy].put(steps.slots, rows)
        self._is_open[steps.slots] = is_open
        kept = rows if is_kept.all() else rows.compress(is_kept)
        self._rows[steps.policy].append(kept.view(np.uint8))
        self._row_counts[steps.policy] += len(kept)
        self.bytes += kept.nbytes
        self._transitions[steps.policy] += int(np.count_nonzero(stepped))
        before = np.count_nonzero(self._is_uncounted)
        self._is_uncounted[steps.slots[whole] // self._agents_per_env] = False
        self._steps += int(before - np.count_nonzero(self._is_uncounted))
        self._dropped += int(np.count_nonzero(stepped & ~whole))

    def ended(self, episode: Episode) -> None:
        self._info_keys += len(episode.info)
        if self._info_keys > _MAX_CHUNK_INFO_KEYS:
            episode = episode.model_copy(update={"info": {}})
        self._episodes.append(episode)

    def over(self, match: Match) -> None:
        """Record the game's result. Without a curriculum, results start with the first outcome."""
        self._has_outcomes = self._has_outcomes or bool(match.outcomes)
        stage = self._stages[match.stage] if self._stages else None
        if match.is_whole and self._has_outcomes and (result := match.result(stage)):
            self._results.append(result)

    def last_action(self, policy: str, slot: int) -> Array:
        return np.array(self._latest[policy]["action"][slot])

    @property
    def spent(self) -> int:
        """The credit used so far. It must cover the run's steps, and each policy's transitions."""
        return max(self._steps, *self._transitions.values(), 0)

    @property
    def is_full(self) -> bool:
        """It leaves room for the `info` of the episodes that one more step may end."""
        return self.bytes >= _MAX_CHUNK_BYTES or self._info_keys >= _MAX_CHUNK_INFO_KEYS // 2

    @property
    def is_empty(self) -> bool:
        return not (self.bytes or self._episodes or self._results or self._dropped)

    def flush(self) -> Experience:
        """Return and forget all that was added since the last flush, with the rows as bytes."""
        rows = {
            name: np.concatenate(pieces) if pieces else np.zeros(0, np.uint8)
            for name, pieces in self._rows.items()
        }
        corrections = {name: np.array(own, np.uint32) for name, own in self._corrections.items()}
        experience = Experience(
            rows, self._episodes, self._steps, self._dropped, self._results, corrections
        )
        self._clear()
        return experience

    def _correct(self, steps: Timesteps, rows: Array, is_whole: Array, is_kept: Array) -> None:
        places = self._row_counts[steps.policy] + is_kept.cumsum() - 1
        for index in np.flatnonzero(is_whole & np.isin(steps.slots, list(steps.corrections))):
            rows["action"][index] = steps.corrections[steps.slots[index]]
            self._corrections.setdefault(steps.policy, []).append(places[index])

    def _clear(self) -> None:
        self._row_counts: Counter[str] = Counter()
        self._corrections: dict[str, list[int]] = {}
        self._rows: dict[str, list[Array]] = {name: [] for name in self._latest}
        self._episodes: list[Episode] = []
        self._results: list[Result] = []
        self._transitions: Counter[str] = Counter()
        self._steps = self._dropped = self._info_keys = self.bytes = 0


def _meter_shield(meter: Meter, policy: str, decision: Decision) -> None:
    modes, certificates = (np.asarray(decision.extras[name]) for name in ("mode", "certificate"))
    meter.observe("shield_steps", np.bincount(modes, minlength=len(SHIELD_MODES)), policy)
    if (held := certificates[np.isfinite(certificates)]).size:
        meter.observe("shield_certificate", held, policy)
