"""Draws each row's evaluations against steps and against seconds."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.learning.rows import Row
from benchmarks.learning.series import Series, labels
from rollcast.reporting.bands import band

_COLOURS = {"rollcast": ("C0", "C2", "C4", "C9", "C6", "C7"), "sb3": ("C1", "C3", "C5")}


def draw(found: Mapping[Row, Sequence[Series]], path: Path) -> None:
    across = 1 if len(found) <= 3 else 2
    down = math.ceil(len(found) / across)
    figure = Figure(figsize=(9 * across, 0.4 + 3 * down), dpi=100, layout="constrained")
    figure.supxlabel(
        "Evaluations during training, as the median and range of the seeds. Dashed: the target.",
        fontsize="small",
    )
    pairs = figure.subplots(down, 2 * across, squeeze=False).reshape(-1, 2)
    for (row, own), pair in zip(found.items(), pairs, strict=False):
        _draw_row(row, own, pair)
    for unused in pairs[len(found) :].flat:
        unused.set_axis_off()
    figure.savefig(path)


def _draw_row(row: Row, found: Sequence[Series], pair: Sequence[Axes]) -> None:
    by_steps, by_seconds = pair
    by_seconds.sharey(by_steps)
    colours = {program: cycle(own) for program, own in _COLOURS.items()}
    for series, label in zip(found, labels(found), strict=True):
        colour = next(colours[series.program])
        curves = [np.array(each.curve, float).reshape(-1, 3).T for each in series.results]
        legend = textwrap.fill(f"{label} ({len(curves)})", 40)
        for against, axes in enumerate(pair):
            grid, low, middle, high = band([curve[[against, 2]] for curve in curves])
            axes.fill_between(grid, low, high, color=colour, alpha=0.18, linewidth=0)
            marker = "o" if len(grid) == 1 else ""
            axes.plot(grid, middle, color=colour, marker=marker, label=legend)

    by_steps.set_title(row.name, loc="left")
    by_steps.set(xlabel="environment steps", ylabel="return")
    by_steps.xaxis.set_major_formatter(EngFormatter(sep=""))
    by_seconds.set(xlabel="seconds")
    by_seconds.tick_params(labelleft=False)
    for axes in pair:
        if row.target:
            axes.axhline(row.target.at_least, color="0.4", linestyle="--", linewidth=1)
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    for text in by_steps.legend(frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)
