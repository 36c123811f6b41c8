"""Decides when a run finishes before its steps are spent: the rules of `[stop]`."""

from collections.abc import Mapping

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

    def count(self, scores: Mapping[str, Evaluation], *, is_of_all: bool) -> None:
        """One evaluation, by policy. It is not of all of them while some are warming up."""
        if not (is_of_all and scores and all(each.is_mostly_whole for each in scores.values())):
            return
        tally, lowest = self._tally, min(each.mean_return for each in scores.values())
        tally.reached = lowest if tally.reached is None else max(tally.reached, lowest)
        for policy, evaluation in scores.items():
            plateau = tally.plateaus.get(policy)
            if plateau is None or evaluation.mean_return > plateau.highest:
                tally.plateaus[policy] = Plateau(highest=evaluation.mean_return)
            else:
                plateau.evaluations += 1

    def tick(self, seconds: float) -> None:
        if self._settings.seconds != "off" and seconds >= self._settings.seconds:
            self._tally.spent_seconds = max(self._tally.spent_seconds, self._settings.seconds)

    def met(self) -> StopRule | None:
        stop, reached = self._settings, self._tally.reached
        waited = min((each.evaluations for each in self._tally.plateaus.values()), default=0)
        if stop.mean_return != "off" and reached is not None and reached >= stop.mean_return:
            return "stop.mean_return"
        if stop.patience != "off" and waited >= stop.patience:
            return "stop.patience"
        if stop.seconds != "off" and self._tally.spent_seconds >= stop.seconds:
            return "stop.seconds"
        return None

    def in_words(self, rule: StopRule) -> str:
        setting = getattr(self._settings, rule.removeprefix("stop."))
        return f"{_REASONS[rule]} {rule} ({setting:.10g})"
