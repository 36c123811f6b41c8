"""A data source draws bundles and limits the actors. The broker knows no more of an algorithm."""

from typing import NamedTuple, Protocol

from rollcast.shared.data.bundle import Bundle, Transitions
from rollcast.shared.records import Array
from rollcast.shared.storage.checkpoints import StoredPriorities


class Allowance(NamedTuple):
    chunk: int  # the most steps that an actor is granted at once
    room: float  # steps that may be collected before actors must wait


class DataSource(Protocol):
    warms_up: bool  # whether actors may begin at random, before there is a policy

    @property
    def is_starved(self) -> bool:
        """Whether the learners are waiting for the actors."""

    def on_insert(self) -> None:
        """Account for the rows that have arrived."""

    def allowance(self, actors: int) -> Allowance:
        """It counts every step in the log, even one that `on_insert` has yet to see."""

    def due(self, number: int, *, is_draining: bool) -> int:
        """How many batches that bundle could have now. Only a draining run takes a short one."""

    def draw(self, number: int, batches: int) -> Bundle: ...

    def readings(self) -> dict[str, float]:
        """Its own metrics."""

    # These are optional, and do nothing by default.

    def probe(self) -> Transitions | None:
        return None

    def update_priorities(self, number: int, errors: Array) -> None:
        return None

    def retire(self, number: int) -> None:
        return None

    def stored(self) -> StoredPriorities | None:
        return None

    def restore(self, stored: StoredPriorities | None) -> None:
        return None
