"""How far a run has come, for whatever is annealed over it."""

from rollcast.shared.records import Count, Record


class Schedule(Record):
    """Progress rises evenly from `start` at `start_step`, to 1 at `steps`."""

    steps: Count
    start_step: Count = 0
    start: float = 0.0

    def progress(self, step: int) -> float:
        share = max(0, step - self.start_step) / max(1, self.steps - self.start_step)
        return min(1.0, self.start + (1 - self.start) * share)

    def stretched(self, steps: int, now: int, stride: int) -> "Schedule":
        """For another budget, from where it stands. It is read once in `stride` steps."""
        if steps == self.steps:
            return self
        last_read = min(now, self.steps - stride)
        return Schedule(steps=steps, start_step=now, start=self.progress(last_read))
