"""The sink for training: turns timesteps into rows, and leaves out what is not finite."""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rollcast.actors.policies import Decision
from rollcast.emulators.pool import Kind, Timesteps
from rollcast.shared.logs import Throttle
from rollcast.shared.records import Array
from rollcast.shared.rows import End, Episode, row_dtype
from rollcast.shared.spec import Spec

log = logging.getLogger(__name__)

_MAX_CHUNK_FIGURES = 20_000  # more would not fit in a message's header
_END_OF_KIND = np.array([End.NO, End.NO, End.TERMINATED, End.TRUNCATED], np.uint8)


@dataclass(frozen=True)
class Harvest:
    rows: dict[str, Array]  # by policy
    episodes: list[Episode]
    steps: int
    dropped: int


class Recorder:
    def __init__(self, spec: Spec, size: int, actor: str, extras: Sequence[str] = ()) -> None:
        self._actor = actor
        self._extras = extras
        # For each slot, its newest row, and then the action that was chosen from that row.
        self._latest = {
            name: np.zeros(size, row_dtype(own, extras)) for name, own in spec.policies.items()
        }
        self._is_open = np.zeros(size, bool)
        # Not from the run's seed: no two processes may ever share a stream.
        self._next_stream = secrets.randbits(63)
        self._complaints = Throttle(log)
        self._clear()

    def decided(self, policy: str, slots: Array, decision: Decision) -> None:
        self._latest[policy]["action"][slots] = decision.actions
        for name in self._extras:
            self._latest[policy][name][slots] = decision.extras[name]

    def observed(self, steps: Timesteps) -> None:
        rows = self._latest[steps.policy][steps.slots]
        rows["step"] += 1
        rows["end"] = _END_OF_KIND[steps.kinds]
        rows["observation"] = steps.observations

        stepped = steps.kinds != Kind.FIRST
        whole = stepped & self._is_open[steps.slots]  # completes a transition
        seen = np.ones(len(rows), bool)  # has a usable observation
        for field, bad in steps.faults.items():
            self._complaints.warn(
                f"{self._actor} dropped a step, because its {field} was NaN or infinite."
            )
            whole &= ~bad
            if field != "reward":
                seen &= ~bad
        rows["reward"] = np.where(whole, steps.rewards, 0)

        # After a dropped step a new stream begins, so the old one ends as if it were truncated.
        is_open = seen & (rows["end"] == End.NO)
        opening = is_open & ~whole
        if count := int(np.count_nonzero(opening)):
            rows["stream"][opening] = self._next_stream + np.arange(count, dtype=np.uint64)
            rows["step"][opening] = rows["action"][opening] = 0
            self._next_stream += count

        self._latest[steps.policy][steps.slots] = rows
        self._is_open[steps.slots] = is_open
        kept = rows[whole | opening]
        self._rows[steps.policy].append(kept.tobytes())
        self.bytes += kept.nbytes
        self._steps += int(np.count_nonzero(whole))
        self._dropped += int(np.count_nonzero(stepped & ~whole))

    def ended(self, slot: int, episode: Episode) -> None:
        self._figures += len(episode.figures)
        if self._figures > _MAX_CHUNK_FIGURES:
            episode = episode.model_copy(update={"figures": {}})
        self._episodes.append(episode)

    @property
    def is_empty(self) -> bool:
        return not (self.bytes or self._episodes or self._dropped)

    def harvest(self) -> Harvest:
        """All that has been recorded since the last harvest, with the rows as bytes."""
        rows = {
            name: np.frombuffer(b"".join(parts), np.uint8) for name, parts in self._rows.items()
        }
        harvest = Harvest(rows, self._episodes, self._steps, self._dropped)
        self._clear()
        return harvest

    def _clear(self) -> None:
        self._rows: dict[str, list[bytes]] = {name: [] for name in self._latest}
        self._episodes: list[Episode] = []
        self._steps = self._dropped = self._figures = self.bytes = 0
