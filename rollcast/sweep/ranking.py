"""Ranks a sweep's trials by their final evaluations, with intervals over their seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Literal

import numpy as np

from rollcast.reporting.summary import aligned, return_cell
from rollcast.shared.config.layers import Layer
from rollcast.shared.records import Record, printable
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.sweep.directory import Trial

State = Literal["finished", "pruned", "failed"]

_ORDER: tuple[State, ...] = ("finished", "pruned", "failed")
_CONFIDENCE = 0.95
_TIE_BREAK = 1e-3

Curve = list[tuple[int, float]]  # each evaluation's steps and return


@dataclass
class Outcome:
    """How a trial's runs have gone, by seed."""

    trial: Trial
    runs: dict[int, RunDirectory] = field(default_factory=dict)  # that have not failed
    curves: dict[int, Curve] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)

    @property
    def state(self) -> State:
        return "pruned" if self.trial.is_pruned else "failed" if self.failures else "finished"

    @property
    def score(self) -> float | None:
        """The mean final return. Past a goal it counts for no more, and fewer steps do instead."""
        scores = []
        for seed, curve in self.curves.items() if not self.failures else ():
            config, (steps, final) = self.runs[seed].config(), curve[-1]
            if (goal := config.stop.mean_return) != "off" and max(r for _, r in curve) >= goal:
                final = goal + _TIE_BREAK * max(1, abs(goal)) / (1 + steps)
            scores.append(final)
        return fmean(scores) if scores else None


class Row(Record):
    trial: str
    state: State
    seeds: int
    env_steps: float | None = None  # the mean, at the final evaluations
    mean_return: float | None = None  # of those
    interval_low: float | None = None
    interval_high: float | None = None
    mean_over_training: float | None = None  # of all the evaluations
    settings: Layer


def row_of(outcome: Outcome) -> Row:
    trial, curves = outcome.trial, list(outcome.curves.values())
    row = Row(trial=trial.name, state=outcome.state, seeds=len(curves), settings=trial.settings)
    if finals := [curve[-1][1] for curve in curves]:
        row.env_steps, row.mean_return = fmean(curve[-1][0] for curve in curves), fmean(finals)
        row.mean_over_training = fmean(fmean(own for _, own in curve) for curve in curves)
    if len(finals) > 1:
        row.interval_low, row.interval_high = interval(finals)
    return row


def ranked(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The best first. Of two that end alike, the one that did better on the way wins."""

    def place(outcome: Outcome) -> tuple[int, bool, float, float, str]:
        row = row_of(outcome)
        scores = -(outcome.score or row.mean_return or 0), -(row.mean_over_training or 0)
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
    keys = list(rows[0].settings)
    heading = ("TRIAL", *keys, "STATE", "SEEDS", "STEPS", "RETURN", "95% INTERVAL", "OVER TRAINING")
    lines = [
        (
            row.trial,
            *(printable(str(row.settings[key]), 40) for key in keys),
            row.state,
            str(row.seeds),
            "-" if row.env_steps is None else f"{row.env_steps:,.0f}",
            return_cell(row.mean_return),
            f"{return_cell(row.interval_low)} to {return_cell(row.interval_high)}"
            if row.seeds > 1
            else "-",
            return_cell(row.mean_over_training),
        )
        for row in rows
    ]
    return aligned([heading, *lines], numbers_from=len(keys) + 2)
