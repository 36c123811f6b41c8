"""Decides when skipped updates call for the last good snapshot, and when to give up."""

from collections.abc import Iterable
from enum import Enum, auto

SKIPS_BEFORE_RESTORE = 20  # in a row
MAX_RESTORES = 3
UPDATES_TO_RECOVER = 1_000  # applied since the last restore, for it to count as a cure


class Verdict(Enum):
    CARRY_ON = auto()
    RESTORE = auto()
    GIVE_UP = auto()


class DivergenceGuard:
    def __init__(self) -> None:
        self._skips = 0
        self._restores = 0
        self._applied = 0

    @property
    def is_calm(self) -> bool:
        """Whether the latest update was applied."""
        return self._skips == 0

    def judge(self, applied: Iterable[bool], *, weights_are_finite: bool = True) -> Verdict:
        for was_applied in applied:
            self._skips = 0 if was_applied else self._skips + 1
            self._applied += was_applied
        if self._applied >= UPDATES_TO_RECOVER:
            self._restores = 0
        if weights_are_finite and self._skips < SKIPS_BEFORE_RESTORE:
            return Verdict.CARRY_ON
        self._skips = self._applied = 0
        self._restores += 1
        return Verdict.RESTORE if self._restores <= MAX_RESTORES else Verdict.GIVE_UP
