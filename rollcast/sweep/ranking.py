"""Ranks a sweep's trials by their final evaluations, with intervals over their seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Literal

import numpy as np

from rollcast.reporting.summary import aligned
from rollcast.shared.config.layers import Layer
from rollcast.shared.records import Record, printable
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.sweep.directory import Trial

State = Literal["finished", "pruned", "failed"]

_ORDER: tuple[State, ...] = ("finished", "pruned", "failed")
_CONFIDENCE = 0.95


@dataclass
class Outcome:
    """How a trial's runs have gone, by seed."""

    trial: Trial
    runs: dict[int, RunDirectory] = field(default_factory=dict)  # that have not failed
    curves: dict[int, list[float]] = field(default_factory=dict)  # their evaluations' returns
    failures: dict[int, str] = field(default_factory=dict)

    @property
    def state(self) -> State:
        return "pruned" if self.trial.is_pruned else "failed" if self.failures else "finished"

    @property
    def score(self) -> float | None:
        return None if self.failures else row_of(self).mean_return


class Row(Record):
    trial: str
    state: State
    seeds: int
    mean_return: float | None = None  # of the final evaluations
    interval_low: float | None = None
    interval_high: float | None = None
    mean_over_training: float | None = None  # of all the evaluations
    settings: Layer


def row_of(outcome: Outcome) -> Row:
    trial, curves = outcome.trial, [each for each in outcome.curves.values() if each]
    row = Row(trial=trial.name, state=outcome.state, seeds=len(curves), settings=trial.settings)
    if finals := [curve[-1] for curve in curves]:
        row.mean_return, row.mean_over_training = fmean(finals), fmean(map(fmean, curves))
    if len(finals) > 1:
        row.interval_low, row.interval_high = interval(finals)
    return row


def ranked(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The best first. Of two that end alike, the one that did better on the way wins."""

    def place(outcome: Outcome) -> tuple[int, bool, float, float, str]:
        row = row_of(outcome)
        scores = -(row.mean_return or 0), -(row.mean_over_training or 0)
        return _ORDER.index(row.state), not row.seeds, *scores, row.trial

    return sorted(outcomes, key=place)


def is_close(rows: Sequence[Row]) -> bool:
    """Whether the intervals of the first two overlap."""
    low, high = rows[0].interval_low, rows[1].interval_high if rows[1:] else None
    return low is not None and high is not None and low < high


def interval(values: Sequence[float]) -> tuple[float, float]:
    """Student's, for the mean. With t = √ν·tan θ, the density of θ is cos θ to the power ν − 1."""
    freedom, angles = len(values) - 1, np.linspace(0, math.pi / 2, 100_000)
    mass = (np.cos(angles) ** (freedom - 1)).cumsum()
    t = math.sqrt(freedom) * math.tan(np.interp(_CONFIDENCE * mass[-1], mass, angles))
    radius = t * stdev(values) / math.sqrt(len(values))
    return fmean(values) - radius, fmean(values) + radius


def as_table(rows: Sequence[Row]) -> str:
    def shown(value: float | None) -> str:
        return "-" if value is None else f"{value:.5g}"

    keys = list(rows[0].settings)
    heading = ("TRIAL", *keys, "STATE", "SEEDS", "RETURN", "95% INTERVAL", "OVER TRAINING")
    lines = [
        (
            row.trial,
            *(printable(str(row.settings[key]), 40) for key in keys),
            row.state,
            str(row.seeds),
            shown(row.mean_return),
            f"{shown(row.interval_low)} to {shown(row.interval_high)}" if row.seeds > 1 else "-",
            shown(row.mean_over_training),
        )
        for row in rows
    ]
    return aligned([heading, *lines], numbers_from=len(keys) + 2)
