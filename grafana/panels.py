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
    per_policy: bool = False  # it is repeated, with `$policy` set


@dataclass(frozen=True)
class Board:
    name: str
    help: str
    rows: dict[str, list[Panel]]


_KEPT = "15d"  # as long as Prometheus keeps samples, by default

# The last that was heard of the run. It may have had another address before.
_LAST_SEEN = f"topk(1, last_over_time(rollcast_seen_timestamp_seconds[{_KEPT}]))"
_ENDED = (
    f'(last_over_time(rollcast_state{{state=~"stopped|finished|failed"}}[{_KEPT}]) == 1'
    f" and on (instance) {_LAST_SEEN})"
)
STATE = (
    'label_replace(rollcast_state_info, "state", "$1", "words", "(.*)")'
    f" or on () {_ENDED}"
    f' or on () label_replace({_LAST_SEEN}, "state", "out of date", "", "")'
)


def final(gauge: str) -> str:
    """It outlasts a run that was seen to end, but not one whose broker has merely vanished."""
    return f"({gauge} or on () (last_over_time({gauge}[{_KEPT}]) and on (instance) {_ENDED}))"


def rate(counter: str) -> str:
    return f"rate({counter}[$__rate_interval])"


def increase(counter: str) -> str:
    return f"increase({counter}[$__rate_interval])"
