"""Writes the parts of the manual that come from the code: commands, keys and metrics."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import typer

from rollcast.cli import app
from rollcast.shared.config import layers
from rollcast.shared.config.sb3_keys import NOT_NEEDED, OURS
from rollcast.shared.telemetry import metrics

DOCS = Path(__file__).parent.parent / "docs"
_START, _END = (
    "<!-- `make docs` writes what follows. -->",
    "<!-- `make docs` writes up to here. -->",
)

_METRIC_GROUPS = {
    "The run": metrics.RUN_METRICS,
    "Each policy, by `policy`": metrics.POLICY_METRICS,
    "Each member, by `member` and `role`": metrics.DERIVED_METRICS | metrics.MEMBER_METRICS,
    "Each Android device": metrics.DEVICE_METRICS,
    "For Grafana, and not in metrics.csv": metrics.GRAFANA_METRICS,
}


def commands() -> Iterator[str]:
    root = typer.main.get_command(app)
    return _described(root, root.context_class(root, None, "rollcast"))


def _described(command: Any, context: Any) -> Iterator[str]:
    if subcommands := getattr(command, "commands", None):
        for name, own in subcommands.items():
            if not own.hidden:
                yield from _described(own, own.context_class(own, context, name))
        return
    yield f"\n## {context.command_path}\n\n{_cell(command.help)}"
    if rows := [row for each in command.params if (row := each.get_help_record(context))]:
        yield "\n| Takes | Meaning |\n|---|---|"
        yield from (f"| `{_cell(name)}` | {_cell(text)} |" for name, text in rows)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def config_keys() -> Iterator[str]:
    yield "| Key | Default | Meaning |\n|---|---|---|"
    everyone = layers.algorithms_with("algo.name")
    for key, field in layers.KEYS.items():
        owners = defaultdict(list)
        for name in layers.algorithms_with(key)[: 1 if key == "algo.name" else None]:
            config = layers.resolve({"algo.name": name})
            owners[json.dumps(layers.flatten(config.model_dump()).get(key, {}))].append(name)
        defaults = [
            f"`{value}`"
            if names == everyone or key == "algo.name"
            else f"`{value}` ({', '.join(names)})"
            for value, names in owners.items()
        ]
        yield f"| `{key}` | {'; '.join(defaults)} | {field.description} |"


def metric_names() -> Iterator[str]:
    for title, group in _METRIC_GROUPS.items():
        yield f"\n## {title}\n\n| Metric | Meaning |\n|---|---|"
        for name, metric in group.items():
            label = f"{{{metric.label}}}" if metric.label else ""
            yield f"| `{metric.series(name)}{label}` | {metric.help} |"


def stable_baselines3_keys() -> Iterator[str]:
    names = defaultdict(list)
    answers = OURS | {key: f"Not needed: {why}" for key, why in NOT_NEEDED.items()}
    for name, answer in answers.items():
        names[re.sub(r"\b([a-z]+\.[a-z_]+|^steps)\b", r"`\1`", answer)].append(f"`{name}`")
    yield "| Stable-Baselines3, or its zoo | rollcast |\n|---|---|"
    yield from (f"| {', '.join(own)} | {answer} |" for answer, own in names.items())


TABLES: dict[Path, Callable[[], Iterator[str]]] = {
    DOCS / "reference/commands.md": commands,
    DOCS / "reference/config.md": config_keys,
    DOCS / "reference/metrics.md": metric_names,
    DOCS / "guides/training/stable-baselines3.md": stable_baselines3_keys,
}


def refreshed(page: Path) -> str:
    before, rest = page.read_text(encoding="utf-8").split(_START)
    _, after = rest.split(_END)
    table = "\n".join(TABLES[page]()).strip()
    return f"{before}{_START}\n\n{table}\n\n{_END}{after}"


if __name__ == "__main__":
    for page in TABLES:
        page.write_text(refreshed(page), encoding="utf-8")
