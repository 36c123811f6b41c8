"""Plots what learners saw as they trained: losses, entropy, values and gradient norms."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import EngFormatter

from rollcast.broker.storage.tables import read_rows
from rollcast.reporting.bands import band
from rollcast.shared.records import Array
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.telemetry.metrics import PLOTTED

_DASHED = {"predicted_return": "realised_return"}  # what a metric is set beside
_COLUMNS, _ROW_INCHES = 3, 2.3
_FEWEST_POINTS = 3
_WIDE_RANGE = 100  # of positive values, for a logarithmic axis

Curves = dict[tuple[str, str], Array]  # steps and values, by metric and policy


class Line(NamedTuple):
    label: str
    colour: str
    policy: str
    runs: Sequence[Curves]


def curves_of(run: RunDirectory) -> Curves:
    points = defaultdict(list)
    for row in read_rows(run.updates):
        for name in (*PLOTTED, *_DASHED.values()):
            with contextlib.suppress(KeyError, ValueError):  # it is another learner's
                points[name, row["policy"]].append((float(row["env_steps"]), float(row[name])))
    return {key: np.array(own).T for key, own in points.items() if own}


def height_for(lines: Sequence[Line]) -> float:
    """In inches. It is 0 if the runs are too short to have curves."""
    return -(-len(_metrics_in(lines)) // _COLUMNS) * _ROW_INCHES


def plot(figure: FigureBase, lines: Sequence[Line]) -> None:
    names = _metrics_in(lines)
    for index, name in enumerate(names, start=1):
        axes = figure.add_subplot(-(-len(names) // _COLUMNS), _COLUMNS, index)
        for line in lines:
            _plot_line(axes, line, name, "-")
            if name in _DASHED:
                _plot_line(axes, line, _DASHED[name], "--")
        title = PLOTTED[name] + (", and realised (dashed)" if name in _DASHED else "")
        axes.set_title(title, loc="left", fontsize="medium")
        low, high = axes.dataLim.intervaly
        axes.set(xlim=(0, None), yscale="log" if 0 < _WIDE_RANGE * low < high else "linear")
        style(axes)


def style(axes: Axes) -> None:
    """For any plot against steps."""
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _metrics_in(lines: Sequence[Line]) -> list[str]:
    curves = (each for line in lines for run in line.runs for each in run.items())
    found = {name for (name, _), curve in curves if curve.shape[1] >= _FEWEST_POINTS}
    return [name for name in PLOTTED if name in found]


def _plot_line(axes: Axes, line: Line, name: str, dashes: str) -> None:
    key = name, line.policy
    grid, low, middle, high = band([run[key] for run in line.runs if key in run])
    if grid.size:
        axes.fill_between(grid, low, high, color=line.colour, alpha=0.15, linewidth=0)
        axes.plot(grid, middle, dashes, color=line.colour, label=line.label)
