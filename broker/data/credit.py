"""Credit: the number of steps that an actor may collect, granted first come, first served."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

Actor = TypeVar("Actor", bound=Hashable)

LEASE_SECONDS = 10.0  # so that a stuck actor cannot sit on the run's last steps


class CreditQueue(Generic[Actor]):
    """Credit counts as collected steps from when it is granted until its chunk arrives."""

    def __init__(self) -> None:
        self._waiting: OrderedDict[Actor, None] = OrderedDict()
        self._held: dict[Actor, tuple[int, float]] = {}  # steps, and when they expire
        self.outstanding = 0

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def enqueue(self, actor: Actor) -> None:
        self.remove(actor)
        self._waiting[actor] = None

    def release(self, actor: Actor) -> bool:
        """The actor has pushed its chunk, and has no more use for its credit."""
        steps, _ = self._held.pop(actor, (0, 0))
        self.outstanding -= steps
        return steps > 0

    def remove(self, actor: Actor) -> None:
        self.release(actor)
        self._waiting.pop(actor, None)

    def grant(
        self, *, now: float, chunk: int, room: float, remaining: int
    ) -> Iterator[tuple[Actor, int]]:
        self._expire(now)
        while self._waiting and self.outstanding < remaining:
            if self.outstanding + chunk > room:
                return
            actor, _ = self._waiting.popitem(last=False)
            steps = min(chunk, remaining - self.outstanding)
            self._held[actor] = (steps, now + LEASE_SECONDS)
            self.outstanding += steps
            yield actor, steps

    def _expire(self, now: float) -> None:
        while self._held:
            actor, (_, expires) = next(iter(self._held.items()))  # the oldest
            if expires > now:
                return
            self.release(actor)
