"""Where a role notes its metrics and times its phases, for heartbeats to carry to the broker."""

import contextlib
import math
import os
from collections.abc import Collection

import numpy as np
import psutil

from rollcast.shared.records import Array, Name, Record
from rollcast.shared.telemetry.metrics import MAX_OWN_METRICS, MEMBER_METRICS, OWN
from rollcast.shared.telemetry.stopwatch import Stopwatch


class MetricSample(Record):
    name: Name
    policy: Name | None = None
    label: Name | None = None  # the value of the metric's own label, if it has one
    value: float


class Meter:
    def __init__(self) -> None:
        self.stopwatch = Stopwatch()
        self._values: dict[tuple[str, str | None, str | None], float] = {}
        self._processes = {"": psutil.Process(os.getpid())}

    def set(self, name: str, value: float, policy: str | None = None) -> None:
        if name not in MEMBER_METRICS:
            raise KeyError(f"{name} is not in the table of metrics")
        self._values[name, policy, None] = value

    def add(self, name: str, amount: float = 1, policy: str | None = None) -> None:
        self.set(name, self._values.get((name, policy, None), 0) + amount, policy)

    def observe(self, name: str, values: Array, policy: str) -> None:
        """Count them into a histogram, give one to each value of a label, or take their mean."""
        metric = MEMBER_METRICS[name]
        if metric.label is None:
            self.set(name, float(values.mean()), policy)
            return
        values = np.atleast_1d(values)
        keys = [(name, policy, label) for label in metric.values]
        if metric.kind == "histogram":
            values = np.searchsorted(np.sort(values, None), np.array(metric.values, float), "right")
        if metric.kind != "gauge":
            values = values + [self._values.get(key, 0) for key in keys]
        self._values.update(dict(zip(keys, values.tolist(), strict=False)))

    def set_own(self, name: str, value: float, policy: str) -> bool:
        """One of an algorithm's own metrics. Returns False if there is no room for its name."""
        names = {label for family, _, label in self._values.copy() if family == OWN}
        if has_room := len(names | {name}) <= MAX_OWN_METRICS:
            self._values[OWN, policy, name] = value
        return has_room

    def keep_only(self, policies: Collection[str]) -> None:
        """Another process speaks for the other policies now."""
        self._values = {
            key: value for key, value in self._values.items() if key[1] in (None, *policies)
        }

    def watch_env(self, pid: int) -> None:
        """Report the CPU time and memory of this child too."""
        self._processes["env_"] = psutil.Process(pid)

    def samples(self) -> list[MetricSample]:
        for prefix, process in self._processes.items():
            with contextlib.suppress(psutil.Error):  # the child may be dead just now
                times = process.cpu_times()
                self.set(f"{prefix}cpu_seconds", times.user + times.system)
                self.set(f"{prefix}resident_memory_bytes", process.memory_info().rss)
        return [
            MetricSample(name=name, policy=policy, label=label, value=value)
            # A copy, since the training thread may be adding to it.
            for (name, policy, label), value in self._values.copy().items()
            if math.isfinite(value)
        ]
