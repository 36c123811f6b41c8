"""Sets the results out in Markdown, with a line for each row and program."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from benchmarks.learning.results import Point, Result
from benchmarks.learning.rows import Row
from benchmarks.learning.series import Series, labels

_SCORES = (
    "Row",
    "Program",
    "Steps",
    "Final return, by seed",
    "Median",
    "Target",
    "Met",
    "Best policy, median",
    "Seconds, median",
)
_MILESTONES = (
    "Row",
    "Program",
    "First above",
    "Seconds, by seed",
    "Median",
    "Steps, by seed",
    "Median",
)
_NEVER = Point(math.inf, math.inf, math.nan)


def markdown(found: Mapping[Row, Sequence[Series]]) -> str:
    scores, milestones = [], []
    for row, own in found.items():
        for series, label in zip(own, labels(own), strict=True):
            scores.append([f"`{row.name}`", label, *_scores(row, series)])
            if row.milestone is not None:
                milestones.append([f"`{row.name}`", label, *_milestones(row.milestone, series)])
    parts = [_table(_SCORES, scores)]
    if milestones:
        parts.append(_table(_MILESTONES, milestones))
    return "\n\n".join([*parts, *_notes(found)])


def _scores(row: Row, series: Series) -> list[str]:
    results = series.results
    is_in_order = [each.seed for each in results] == list(range(len(results)))
    finals = [
        _return(each.final_return)
        + ("" if is_in_order else f" (seed {each.seed})")
        + (r"\*" if each.resumed else "")
        for each in results
    ]
    best = [each.best_return for each in results if each.best_return is not None]
    is_judged = series.program == "rollcast" and row.target
    return [
        _count(median(each.steps for each in results)),
        "; ".join(finals),
        f"**{_return(median(each.final_return for each in results))}**",
        str(row.target) if is_judged else "",
        _verdict(row, series) if is_judged else "",
        _return(median(best)) if best else "",
        _seconds(results),
    ]


def _verdict(row: Row, series: Series) -> str:
    assert row.target
    results = series.results
    if not series.has_own_seeds:
        return ""
    if len(results) < row.seeds:
        return f"{len(results)} of {row.seeds} seeds run"
    returns, seconds = [each.final_return for each in results], [each.seconds for each in results]
    return "yes" if row.target.is_met(returns, seconds) else "**no**"


def _seconds(results: Sequence[Result]) -> str:
    seconds = [each.seconds for each in results]
    spread = f" ({_count(min(seconds))} to {_count(max(seconds))})" if len(seconds) > 1 else ""
    return _count(median(seconds)) + spread


def _milestones(milestone: float, series: Series) -> list[str]:
    firsts = [
        next((point for point in result.curve if point.mean_return > milestone), _NEVER)
        for result in series.results
    ]
    cells = [_return(milestone)]
    for values in ([each.seconds for each in firsts], [each.steps for each in firsts]):
        cells += ["; ".join(map(_count, values)), f"**{_count(median(values))}**"]
    return cells


def _notes(found: Mapping[Row, Sequence[Series]]) -> Iterable[str]:
    results = {row: [one for each in own for one in each.results] for row, own in found.items()}
    if any(each.resumed for own in results.values() for each in own):
        yield r"\* Interrupted and resumed, so its seconds include more than one start-up."
    for row, own in results.items():
        if causes := sorted({cause for each in own for cause in each.diagnoses}):
            yield f"**`{row.name}` was diagnosed** with {', '.join(causes)}."
    machines = {row: {each.machine for each in own} for row, own in results.items()}
    for machine in sorted(set().union(*machines.values())):
        names = [f"`{row.name}`" for row, own in machines.items() if machine in own]
        which = f": {', '.join(names)}" if len(names) < len(found) else ""
        yield f"Measured on {machine}{which}."
    if mixed := [f"`{row.name}`" for row, own in machines.items() if len(own) > 1]:
        yield f"**Seconds from different machines do not compare**: {', '.join(mixed)}."


def _table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    rule = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *lines))


def _return(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:.1f}"


def _count(value: float) -> str:
    return f"{value:,.0f}" if value < math.inf else "never"
