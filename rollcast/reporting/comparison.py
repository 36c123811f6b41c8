"""Sets runs side by side, with those that differ only in their seed as one group."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from statistics import median

from rollcast.broker.monitoring.reports import stored_status
from rollcast.broker.storage import opening
from rollcast.reporting.summary import aligned
from rollcast.shared.config import browser, layers
from rollcast.shared.config.algorithms import architecture_for, title_of
from rollcast.shared.config.layers import Layer
from rollcast.shared.protocol.status import PolicyStatus, Status
from rollcast.shared.records import printable
from rollcast.shared.storage.run_directory import RunDirectory

# They have no bearing on what is learnt.
_IGNORED = ("seed", "eval.", "checkpoint.", "logs.", layers.DECLARATION, *browser.CONNECTION_KEYS)


@dataclass(frozen=True)
class Group:
    env: str
    label: str
    runs: list[RunDirectory]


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
    return [
        Group(Path(layer["env.id"]).name, _label(layer, list(settings.values())), runs[key])
        for key, layer in settings.items()
    ]


def _label(layer: Layer, everyone: list[Layer]) -> str:
    """The algorithm, and what sets it apart from others with that algorithm and environment."""
    title = title_of(layer["algo.name"])
    rivals = (each for each in everyone if each["env.id"] == layer["env.id"])
    alike = [each for each in rivals if title_of(each["algo.name"]) == title]
    distinct = [key for key, own in layer.items() if any(each.get(key) != own for each in alike)]
    words = [f"{key.removeprefix('algo.')}={layer[key]}" for key in distinct]
    return printable(" ".join([title, *words]), 120)


def as_table(groups: Sequence[Group]) -> str:
    """Medians over each group's runs, with the range of the last evaluations."""
    rows: list[tuple[str, ...]] = [
        ("ENVIRONMENT", "GROUP", "RUNS", "STEPS", "TIME", "TRAINING", "EVALUATION", "RANGE", "BEST")
    ]
    for group in groups:
        statuses = [stored_status(run) for run in group.runs]
        seconds = median(each.seconds for each in statuses)
        for policy in statuses[0].policies if len(statuses[0].policies) > 1 else [""]:
            scores = [each.policies.get(policy, each) for each in statuses]
            rows.append(
                (
                    printable(group.env, 60),
                    f"{group.label} ({policy})" if policy else group.label,
                    str(len(statuses)),
                    f"{median(each.env_steps for each in statuses):,.0f}",
                    str(timedelta(seconds=round(seconds))),
                    *_returns(scores),
                )
            )
    return aligned(rows, numbers_from=2)


def _returns(scores: Sequence[Status | PolicyStatus]) -> list[str]:
    last = [own.mean_return for each in scores if (own := each.evaluation) and own.episodes]
    return [
        _median([each.recent_return for each in scores if each.recent_return is not None]),
        _median(last),
        f"{min(last):.5g} to {max(last):.5g}" if len(last) > 1 else "",
        _median([each.best_evaluation.mean_return for each in scores if each.best_evaluation]),
    ]


def _median(returns: list[float]) -> str:
    return f"{median(returns):.5g}" if returns else "-"
