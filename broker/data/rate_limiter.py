"""Keeps the replay ratio, by making either the learners or the actors wait."""

import math
from dataclasses import dataclass

_CHUNK_BATCHES = 32  # a chunk of steps earns about this many batches
_CHUNK_STEPS = (4, 1024)


def chunk_steps(ratio: float) -> int:
    fewest, most = _CHUNK_STEPS
    return max(fewest, min(most, round(_CHUNK_BATCHES / ratio)))


@dataclass
class RateLimiter:
    """Each transition after the warm-up earns `ratio` batches, and sampling spends them.

    Learners wait while less than a bundle is owed. Actors wait while a window's worth is owed.
    The window exceeds a bundle plus what a chunk earns, so the two never wait together.
    """

    ratio: float
    warmup: int
    bundle: int  # batches
    inserted: int = 0  # transitions
    sampled: int = 0  # batches
    skipped: float = 0.0  # batches

    @property
    def chunk(self) -> int:
        """The most steps that an actor is granted at once."""
        return chunk_steps(self.ratio)

    @property
    def window(self) -> float:
        return 2 * (self.bundle + self.ratio * self.chunk)

    @property
    def owed(self) -> int:
        """Batches that may be sampled now."""
        return max(0, math.floor(self._debt + 1e-6))

    @property
    def room(self) -> float:
        """Steps that may be inserted before the window is full."""
        return max(0, self.warmup - self.inserted) + (self.window - self._debt) / self.ratio

    def skip_owed(self, down_to: float) -> None:
        """Skip the batches that are owed beyond `down_to`, since real-time actors cannot wait."""
        self.skipped += max(0.0, self._debt - down_to)

    def start_afresh(self) -> None:
        """A new ratio or warm-up applies from now on, and neither side owes for the past."""
        self.skipped += self._debt

    @property
    def _debt(self) -> float:
        return max(0, self.inserted - self.warmup) * self.ratio - self.sampled - self.skipped
