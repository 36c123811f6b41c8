"""Decides when skipped updates call for the last good snapshot, and when to give up."""

from collections.abc import Iterable
from enum import Enum, auto

from rollcast.shared.config.algo_settings import CommonSettings
from rollcast.shared.errors import RunFailed

SKIPS_BEFORE_RESTORE = 20  # in a row
MAX_RESTORES = 3
UPDATES_TO_RECOVER = 1_000  # applied since the last restore, for it to count as a cure


class Diverged(RunFailed):
    pass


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
    def last_update_ok(self) -> bool:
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


def diverged(part: str, settings: CommonSettings) -> Diverged:
    advice = "To go on, lower algo.critic_lr and algo.policy_lr, or raise algo.loss_limit."
    if settings.reward_scale != "auto":
        advice += ' If rewards are large, set algo.reward_scale = "auto".'
    if not settings.normalize_observations:
        advice += (
            " If observations are large, start a new run, with another --run-dir and with "
            "algo.normalize_observations = true."
        )
    return Diverged(
        f"Training has diverged: the {part} loss stayed non-finite or above algo.loss_limit "
        f"({settings.loss_limit:g}) after {MAX_RESTORES} returns to the last good snapshot. "
        + advice
    )
