"""Plots groups of runs: a row for each environment, against steps and against time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rollcast.broker.storage.tables import has_return, read_rows
from rollcast.reporting.comparison import Group
from rollcast.shared.errors import UserError
from rollcast.shared.outputs import replacing
from rollcast.shared.records import Array
from rollcast.shared.storage.log_end import read_ledger

_FORMATS = (".png", ".svg", ".pdf")
_POINTS = 60  # of each line
_STEPS, _MINUTES, _RETURN = range(3)


def draw(groups: Sequence[Group], path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise UserError(f"--out takes a file that ends in {', '.join(_FORMATS)}, not {path}.")
    envs = list(dict.fromkeys(group.env for group in groups))
    labels = list(dict.fromkeys(group.label for group in groups))
    figure = Figure(figsize=(11, 0.4 + 3.6 * len(envs)), dpi=100, layout="constrained")
    figure.supxlabel(
        "Solid: training episodes, as the median and range of the seeds. Dotted: evaluations.",
        fontsize="small",
    )
    for env, pair in zip(
        envs, figure.subplots(len(envs), 2, sharey="row", squeeze=False), strict=True
    ):
        for group in (group for group in groups if group.env == env):
            _plot(group, pair, f"C{labels.index(group.label)}")
        pair[_STEPS].set_title(env, loc="left", parse_math=False)
        pair[_STEPS].set(xlabel="environment steps", ylabel="return")
        pair[_STEPS].xaxis.set_major_formatter(EngFormatter(sep=""))
        pair[_MINUTES].set(xlabel="minutes")
        for axes in pair:
            axes.set_xlim(left=0)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
        for text in pair[_STEPS].legend(frameon=False, fontsize="small").get_texts():
            text.set_parse_math(False)
    with replacing(path, "--out") as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())


def _plot(group: Group, pair: Sequence[Axes], colour: str) -> None:
    ends = {run: read_ledger(run.replay).env_steps for run in group.runs}
    training = [_points(run.episodes, "return", end) for run, end in ends.items()]
    evaluations = [_points(run.evaluations, "mean_return", end) for run, end in ends.items()]
    for against, axes in enumerate(pair):
        grid, low, middle, high = band(training, against)
        axes.fill_between(grid, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(grid, middle, color=colour, label=f"{group.label} ({len(group.runs)})")
        grid, _, middle, _ = band(evaluations, against)
        axes.plot(grid, middle, ":", color=colour)


def _points(table: Path, column: str, up_to: int) -> Array:
    """Of shape [3, count]: steps, minutes and returns."""
    found = [
        (float(row["env_steps"]), float(row["seconds"]) / 60, float(row[column]))
        for row in read_rows(table, up_to)
        if has_return(row)
    ]
    return np.array(found).reshape(-1, 3).T


def band(runs: list[Array], against: int) -> tuple[Array, Array, Array, Array]:
    """A grid, and the lowest, median and highest of the runs at each of its points.

    All the runs count at every point, or the median would jump as each came and went. So it starts
    with the last to start, and a run that has ended keeps its last value.
    """
    lines = [_binned(run[against], run[_RETURN]) for run in runs if run.size]
    if not lines:
        return (np.zeros(0),) * 4
    grid = np.unique(np.concatenate([x for x, _ in lines]))
    grid = grid[grid >= max(x[0] for x, _ in lines)]
    values = [np.interp(grid, x, y) for x, y in lines]
    low, middle, high = np.quantile(values, [0, 0.5, 1], axis=0)
    return grid, low, middle, high


def _binned(x: Array, y: Array) -> tuple[Array, Array]:
    """The mean of each stretch of x that has any points."""
    bins = (_POINTS * x / (x.max() or 1)).astype(int).clip(max=_POINTS - 1)
    counts = np.bincount(bins)
    xs, ys = (np.bincount(bins, each)[counts > 0] / counts[counts > 0] for each in (x, y))
    return xs, ys
