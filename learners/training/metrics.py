"""Passes what an algorithm has recorded over a bundle to the learner's meter."""

import logging

import numpy as np

from rollcast.learners.training.updates import UpdateInfo
from rollcast.shared.data.bundle import MAX_METRIC
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.records import MAX_NAME_LENGTH, Array, printable
from rollcast.shared.telemetry.logs import Throttle
from rollcast.shared.telemetry.meter import Meter
from rollcast.shared.telemetry.metrics import ALGORITHM_METRICS, MAX_OWN_METRICS

log = logging.getLogger(__name__)

# These are reported in the environment's own units.
_VALUES = {"q_mean", "q_min", "q_max", "q_gap", "q_target", "td_error"}
_VALUES |= {"predicted_return", "realised_return"}


class LearnerMetrics:
    def __init__(self, meter: Meter, policy: str, spec: PolicySpec) -> None:
        self._meter, self._policy = meter, policy
        self._numbers, self._choices = spec.action.numbers, spec.action.choices
        self._warnings = Throttle(log)
        meter.add("snapshot_restores", 0, policy)  # so that the first is an increase

    def report(self, info: UpdateInfo, measured_scale: float) -> dict[str, float]:
        """Returns the mean of each metric that is one number."""
        means: dict[str, float] = {}
        for name, recorded in info.metrics.items():
            values = recorded.float().numpy(force=True)
            if name == "action":
                self._report_actions(values)
            elif name not in ALGORITHM_METRICS:
                means |= self._report_own(name, values)
            else:
                values = values / np.float64(measured_scale if name in _VALUES else 1)
                self._meter.observe(name, values, self._policy)
                if not ALGORITHM_METRICS[name].label:
                    means[name] = float(values.mean())
        for part, applied in info.applied.items():
            self._meter.add("skipped_updates", skipped := applied.count(False), self._policy)
            if skipped:
                self._warnings.warn(f"Skipped {skipped} {part} updates with a dangerous loss.")
        return {name: mean for name, mean in means.items() if abs(mean) <= MAX_METRIC}

    def count_restore(self) -> None:
        self._meter.add("snapshot_restores", 1, self._policy)

    def _report_own(self, name: str, values: Array) -> dict[str, float]:
        label, mean = printable(name, MAX_NAME_LENGTH) or "unnamed", float(values.mean())
        if self._meter.set_own(label, mean, self._policy):
            return {label: mean}
        self._warnings.warn(f"Left out {label}: an algorithm has {MAX_OWN_METRICS} metrics.")
        return {}

    def _report_actions(self, actions: Array) -> None:
        if self._choices:  # spread over [-1, 1], as a Box's are
            numbers, choices = np.split(actions, [self._numbers], axis=-1)
            spread = 2 * choices / np.maximum(1, np.subtract(self._choices, 1)) - 1
            actions = np.concatenate([numbers, spread], axis=-1)
        self._meter.observe("action", actions, self._policy)
        self._meter.observe("action_mean", actions.mean(axis=0), self._policy)
        self._meter.observe("action_std", actions.std(axis=0), self._policy)
