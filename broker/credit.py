"""Permission for actors to collect, granted in turn."""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

Actor = TypeVar("Actor", bound=Hashable)


class CreditQueue(Generic[Actor]):
    """Credit counts against the room from when it is granted until its chunk arrives."""

    def __init__(self) -> None:
        self._waiting: deque[Actor] = deque()
        self._held: dict[Actor, int] = {}
        self.outstanding = 0

    def enqueue(self, actor: Actor) -> None:
        self.remove(actor)
        self._waiting.append(actor)

    def release(self, actor: Actor) -> bool:
        """The actor has pushed its chunk, and has no more use for its credit."""
        steps = self._held.pop(actor, 0)
        self.outstanding -= steps
        return steps > 0

    def remove(self, actor: Actor) -> None:
        if not self.release(actor) and actor in self._waiting:
            self._waiting.remove(actor)

    def grant(
        self, *, chunk: int, room: float, remaining: int, starved: bool
    ) -> Iterator[tuple[Actor, int]]:
        """While learners are starved everybody goes, so slow or frozen holders block nobody."""
        while self._waiting and self.outstanding < remaining:
            if not starved and self.outstanding + chunk > room:
                return
            actor = self._waiting.popleft()
            self._held[actor] = steps = min(chunk, remaining - self.outstanding)
            self.outstanding += steps
            yield actor, steps
