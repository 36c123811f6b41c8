"""Plots groups of runs. Each environment has its returns, and then what the learners saw."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import ScalarFormatter

from rollcast.broker.storage.tables import has_return, read_rows
from rollcast.reporting import update_plot
from rollcast.reporting.bands import band
from rollcast.reporting.comparison import Group
from rollcast.shared.errors import UserError
from rollcast.shared.outputs import replacing
from rollcast.shared.records import Array
from rollcast.shared.storage.log_end import read_ledger
from rollcast.shared.storage.run_directory import RunDirectory

_FORMATS = (".png", ".svg", ".pdf")
_STEPS, _MINUTES, _RETURN = range(3)
_RETURNS_INCHES = 3.6


def draw(groups: Sequence[Group], path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        tables = " Tables come from --csv and --json." * (path.suffix.lower() in (".csv", ".json"))
        raise UserError(
            f"--out takes a file that ends in {', '.join(_FORMATS)}, not {path}.{tables}"
        )
    labels = dict.fromkeys(group.label for group in groups)
    colours = {label: f"C{index}" for index, label in enumerate(labels)}
    by_env = {group.env: [each for each in groups if each.env == group.env] for group in groups}
    updates = {env: _update_lines(own, colours) for env, own in by_env.items()}
    heights = [(_RETURNS_INCHES, update_plot.height_for(lines)) for lines in updates.values()]
    ratios = [height for pair in heights for height in pair if height]
    figure = Figure(figsize=(11, 0.4 + sum(ratios)), dpi=100, layout="constrained")
    figure.supxlabel(
        "Solid: the median and range of the seeds, in training. Dotted: evaluations.",
        fontsize="small",
    )
    rows = iter(figure.subfigures(len(ratios), height_ratios=ratios, squeeze=False).flat)
    for env, own in by_env.items():
        _plot_returns(next(rows), env, own, colours)
        if update_plot.height_for(updates[env]):
            update_plot.plot(next(rows), updates[env])
    with replacing(path, "--out") as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())


def _update_lines(groups: Sequence[Group], colours: dict[str, str]) -> list[update_plot.Line]:
    lines = []
    for group in groups:
        runs = [update_plot.curves_of(run) for run in group.runs]
        for policy in dict.fromkeys(policy for run in runs for _, policy in run):
            lines.append(update_plot.Line(group.label, colours[group.label], policy, runs))
    return lines


def _plot_returns(
    figure: FigureBase, env: str, groups: Sequence[Group], colours: dict[str, str]
) -> None:
    pair = figure.subplots(1, 2, sharey=True)
    for group in groups:
        _plot_group(group, pair, colours[group.label])
    levels = _random_returns([run for group in groups for run in group.runs])
    for axes in pair:
        for index, level in enumerate(levels):
            axes.axhline(level, color="grey", ls="--", lw=1, label=None if index else "random play")
        axes.set_xlim(left=0)
        update_plot.style(axes)
    pair[_STEPS].set_title(env, loc="left", parse_math=False)
    pair[_STEPS].set(xlabel="environment steps", ylabel="return")
    pair[_MINUTES].set(xlabel="minutes")
    pair[_MINUTES].xaxis.set_major_formatter(ScalarFormatter())
    for text in pair[_STEPS].legend(frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)


def _random_returns(runs: Sequence[RunDirectory]) -> list[float]:
    """One for each policy, in each variant of the environment."""
    found = defaultdict(list)
    for run in runs:
        for policy, own in read_ledger(run.replay).tally.random_returns.items():
            found[policy, repr(run.config().env.kwargs)].append(own.mean_return)
    return list(map(fmean, found.values()))


def _plot_group(group: Group, pair: Sequence[Axes], colour: str) -> None:
    ends = {run: read_ledger(run.replay).env_steps for run in group.runs}
    training = [_points(run.episodes, "return", end) for run, end in ends.items()]
    evaluations = [_points(run.evaluations, "mean_return", end) for run, end in ends.items()]
    for against, axes in enumerate(pair):
        grid, low, middle, high = band([each[[against, _RETURN]] for each in training])
        axes.fill_between(grid, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(grid, middle, color=colour, label=f"{group.label} ({len(group.runs)})")
        grid, _, middle, _ = band([each[[against, _RETURN]] for each in evaluations])
        axes.plot(grid, middle, ":", color=colour)


def _points(table: Path, column: str, up_to: int) -> Array:
    """Of shape [3, count]: steps, minutes and returns."""
    found = [
        (float(row["env_steps"]), float(row["seconds"]) / 60, float(row[column]))
        for row in read_rows(table, up_to)
        if has_return(row)
    ]
    return np.array(found).reshape(-1, 3).T
