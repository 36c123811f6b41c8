"""What a dashboard is made of. Queries are PromQL, and are narrowed to the chosen run."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Panel:
    title: str
    help: str
    unit: str  # one of Grafana's ids
    queries: dict[str, str]  # by legend
    kind: Literal["graph", "stack", "number", "word", "heatmap"] = "graph"
    log_scale: bool = False


@dataclass(frozen=True)
class Board:
    name: str
    help: str
    rows: dict[str, list[Panel]]


def rate(counter: str) -> str:
    return f"rate({counter}[$__rate_interval])"


def increase(counter: str) -> str:
    return f"increase({counter}[$__rate_interval])"
