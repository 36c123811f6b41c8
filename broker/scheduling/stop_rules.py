"""Decides when a run finishes before its steps are spent: the rules of `[stop]`."""

import math

from rollcast.shared.config.schema import StopSettings
from rollcast.shared.protocol.status import Evaluation, StopRule
from rollcast.shared.storage.ledger import Plateau, Tally

_REASONS: dict[StopRule, str] = {
    "stop.mean_return": "an evaluation reached",
    "stop.patience": "evaluations did not improve within",
    "stop.seconds": "its time ran out at",
}


class StopRules:
    """They read only the tally, so a rule that was met is still met after a restart."""

    def __init__(self, settings: StopSettings, tally: Tally) -> None:
        self._settings, self._tally = settings, tally

    def count(self, policy: str, evaluation: Evaluation) -> None:
        if not evaluation.is_mostly_whole:
            return
        plateau = self._tally.plateaus.get(policy)
        if plateau is None or evaluation.mean_return > plateau.highest:
            self._tally.plateaus[policy] = Plateau(highest=evaluation.mean_return)
        else:
            plateau.evaluations += 1

    def tick(self, seconds: float) -> None:
        if self._settings.seconds != "off" and seconds >= self._settings.seconds:
            self._tally.spent_seconds = max(self._tally.spent_seconds, self._settings.seconds)

    def met(self) -> StopRule | None:
        """With several policies, a rule must hold for each that has been evaluated."""
        stop, plateaus = self._settings, self._tally.plateaus.values()
        highest = min((each.highest for each in plateaus), default=-math.inf)
        waited = min((each.evaluations for each in plateaus), default=0)
        if stop.mean_return != "off" and highest >= stop.mean_return:
            return "stop.mean_return"
        if stop.patience != "off" and waited >= stop.patience:
            return "stop.patience"
        if stop.seconds != "off" and self._tally.spent_seconds >= stop.seconds:
            return "stop.seconds"
        return None

    def in_words(self, rule: StopRule) -> str:
        setting = getattr(self._settings, rule.removeprefix("stop."))
        return f"{_REASONS[rule]} {rule} ({setting:.10g})"
