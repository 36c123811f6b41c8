"""Draws a run's pictures: its learning curve, and what its learners saw."""

import io
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rollcast.broker.storage.tables import has_return, read_rows
from rollcast.reporting import update_plot
from rollcast.shared.records import Array
from rollcast.shared.storage.files import write_atomically
from rollcast.shared.storage.log_end import read_ledger
from rollcast.shared.storage.run_directory import RunDirectory

_MAX_POINTS = 5_000


def draw(directory: RunDirectory) -> None:
    config = directory.config()
    title = f"{config.algo_title} on {Path(config.env.id).name}, seed {config.seed}"
    _save(_returns(directory, title), directory.curve)
    curves = update_plot.curves_of(directory)
    policies = dict.fromkeys(policy for _, policy in curves)
    lines = [update_plot.Line(name, f"C{i}", name, [curves]) for i, name in enumerate(policies)]
    if height := update_plot.height_for(lines):
        _save(_updates(lines, title, height), directory.update_curves)


def _returns(directory: RunDirectory, title: str) -> Figure:
    ledger = read_ledger(directory.replay)
    figure = Figure(figsize=(8, 4.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    for label, (steps, returns) in _series(directory.episodes, "return").items():
        stride = -(-len(steps) // _MAX_POINTS)
        window = min(len(steps), max(5, len(steps) // 20))
        dots = axes.scatter(steps[::stride], returns[::stride], s=9, alpha=0.3, linewidths=0)
        dots.set_label(f"training episodes{label}")
        smooth_steps, smooth = (_moving_mean(each, window)[::stride] for each in (steps, returns))
        axes.plot(smooth_steps, smooth, label=f"mean of {window}{label}")
    for label, (steps, returns) in _series(directory.evaluations, "mean_return").items():
        axes.plot(steps, returns, "o-", markersize=4, label=f"evaluation{label}")
    for policy, random in ledger.tally.random_returns.items():
        label = f"random play ({policy})" if len(ledger.policies) > 1 else "random play"
        axes.axhline(random.mean_return, color="grey", linestyle="--", lw=1, label=label)

    axes.set_title(title, loc="left", parse_math=False)
    axes.set(xlabel="environment steps", ylabel="return", xlim=(0, 1.02 * ledger.env_steps or 1))
    update_plot.style(axes)
    if axes.lines:
        for text in figure.legend(loc="outside lower center", ncols=4, frameon=False).get_texts():
            text.set_parse_math(False)
    return figure


def _updates(lines: list[update_plot.Line], title: str, height: float) -> Figure:
    figure = Figure(figsize=(11, 0.7 + height), dpi=100, layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    figure.supxlabel("environment steps", fontsize="medium")
    update_plot.plot(figure, lines)
    for text in figure.axes[0].legend(frameon=False).get_texts() if lines[1:] else ():
        text.set_parse_math(False)
    return figure


def _save(figure: Figure, path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    write_atomically(path, picture.getvalue())


def _series(table: Path, column: str) -> dict[str, Array]:
    """Steps and values for each policy, under what to add to its label."""
    points = defaultdict(list)
    for row in read_rows(table):
        if has_return(row):
            points[row["policy"]].append((float(row["env_steps"]), float(row[column])))
    return {
        f" ({policy})" if len(points) > 1 else "": np.array(sorted(own, key=lambda p: p[0])).T
        for policy, own in points.items()
    }


def _moving_mean(values: Array, window: int) -> Array:
    sums = np.concatenate([[0], values.cumsum()])
    means: Array = (sums[window:] - sums[:-window]) / window
    return means
