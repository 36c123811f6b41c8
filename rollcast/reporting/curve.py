"""Draws a run's learning curve."""

import io
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rollcast.broker.storage.tables import has_return, read_rows
from rollcast.shared.records import Array
from rollcast.shared.storage.files import write_atomically
from rollcast.shared.storage.run_directory import RunDirectory

_MAX_POINTS = 5_000


def draw(directory: RunDirectory) -> None:
    config = directory.config()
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

    title = f"{config.algo_title} on {Path(config.env.id).name}, seed {config.seed}"
    axes.set_title(title, loc="left", parse_math=False)
    axes.set(xlabel="environment steps", ylabel="return", xlim=(0, config.steps * 1.02))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if axes.lines:
        for text in figure.legend(loc="outside lower center", ncols=3, frameon=False).get_texts():
            text.set_parse_math(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    write_atomically(directory.curve, picture.getvalue())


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
