"""Sets runs side by side, with those that differ only in their seed as one group."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from statistics import median

from rollcast.broker.monitoring.reports import stored_status
from rollcast.broker.storage import opening
from rollcast.broker.storage.tables import as_csv
from rollcast.reporting.summary import aligned, return_cell
from rollcast.shared.config import browser, layers
from rollcast.shared.config.algorithms import architecture_for, title_of
from rollcast.shared.config.layers import Layer
from rollcast.shared.protocol.status import Status
from rollcast.shared.records import Record, printable
from rollcast.shared.storage.run_directory import RunDirectory

# They have no bearing on what is learnt.
_IGNORED = ("seed", "eval.", "checkpoint.", "logs.", layers.DECLARATION, *browser.CONNECTION_KEYS)


@dataclass(frozen=True)
class Group:
    env: str
    label: str
    runs: list[RunDirectory]
    settings: Layer = field(default_factory=dict)  # that set it apart


class Row(Record):
    """Medians over a group's runs, with the range of their last evaluations."""

    environment: str
    group: str
    policy: str | None  # if there are several
    runs: int
    env_steps: float
    seconds: float
    training_return: float | None
    evaluation_return: float | None
    lowest_evaluation: float | None
    highest_evaluation: float | None
    best_return: float | None
    settings: Layer
    run_dirs: list[str]


class Comparison(Record):
    groups: list[Row]


def grouped(paths: Sequence[Path]) -> list[Group]:
    runs: dict[str, list[RunDirectory]] = defaultdict(list)
    settings: dict[str, Layer] = {}
    for path in dict.fromkeys(path.resolve() for path in paths):
        directory = RunDirectory.existing(path)
        opening.examine(directory)
        layer = layers.flatten(directory.config().model_dump(mode="json"))
        layer = {key: value for key, value in layer.items() if not key.startswith(_IGNORED)}
        layer["init.policy"] = bool(layer["init.policy"])  # each seed may have a clone of its own
        if spec := directory.identity().spec:  # `auto` may well stand for `flat`
            policy = next(iter(spec.policies.values()))
            layer["algo.encoder"] = architecture_for(directory.config().algo, policy).encoder
        runs[repr(layer)].append(directory)
        settings[repr(layer)] = layer
    groups = []
    for key, layer in settings.items():
        distinct = _distinct(layer, list(settings.values()))
        label = printable(f"{title_of(layer['algo.name'])} {in_words(distinct)}".strip(), 120)
        groups.append(Group(Path(layer["env.id"]).name, label, runs[key], distinct))
    return groups


def in_words(settings: Layer) -> str:
    words = (f"{key.removeprefix('algo.')}={value}" for key, value in settings.items())
    return " ".join(words)


def _distinct(layer: Layer, everyone: list[Layer]) -> Layer:
    """What sets it apart from others with its algorithm and environment."""
    title = title_of(layer["algo.name"])
    rivals = (each for each in everyone if each["env.id"] == layer["env.id"])
    alike = [each for each in rivals if title_of(each["algo.name"]) == title]
    return {key: own for key, own in layer.items() if any(each.get(key) != own for each in alike)}


def compare(groups: Sequence[Group]) -> Comparison:
    rows = []
    for group in groups:
        statuses = [stored_status(run) for run in group.runs]
        policies = statuses[0].policies
        rows += [
            _row(group, statuses, each) for each in (policies if len(policies) > 1 else [None])
        ]
    return Comparison(groups=rows)


def _row(group: Group, statuses: Sequence[Status], policy: str | None) -> Row:
    scores = [each.policies.get(policy or "", each) for each in statuses]
    last = [own.mean_return for each in scores if (own := each.evaluation) and own.episodes]
    recent = [each.recent_return for each in scores if each.recent_return is not None]
    best = [each.best_evaluation.mean_return for each in scores if each.best_evaluation]
    return Row(
        environment=printable(group.env, 60),
        group=group.label,
        policy=policy,
        runs=len(statuses),
        env_steps=median(each.env_steps for each in statuses),
        seconds=median(each.seconds for each in statuses),
        training_return=median(recent) if recent else None,
        evaluation_return=median(last) if last else None,
        lowest_evaluation=min(last, default=None),
        highest_evaluation=max(last, default=None),
        best_return=median(best) if best else None,
        settings=group.settings,
        run_dirs=[str(run.path) for run in group.runs],
    )


def as_table(comparison: Comparison) -> str:
    heading = "ENVIRONMENT GROUP RUNS STEPS TIME TRAINING EVALUATION RANGE BEST"
    rows = [
        (
            row.environment,
            f"{row.group} ({row.policy})" if row.policy else row.group,
            str(row.runs),
            f"{row.env_steps:,.0f}",
            str(timedelta(seconds=round(row.seconds))),
            return_cell(row.training_return),
            return_cell(row.evaluation_return),
            f"{return_cell(row.lowest_evaluation)} to {return_cell(row.highest_evaluation)}"
            * (row.runs > 1 and row.evaluation_return is not None),
            return_cell(row.best_return),
        )
        for row in comparison.groups
    ]
    return aligned([tuple(heading.split()), *rows], numbers_from=2)


def as_csv_of(rows: Sequence[Record]) -> bytes:
    """Rows that have `settings` and `run_dirs`: each setting gets a column, and those get none."""
    tables = [row.model_dump(mode="json") for row in rows]
    flat = [
        {name: own for name, own in table.items() if name not in ("settings", "run_dirs")}
        | table["settings"]
        for table in tables
    ]
    columns = dict.fromkeys(name for row in flat for name in row)
    cells = ([row.get(name) for name in columns] for row in flat)
    return as_csv([columns, *cells])
