"""A metric's value with its labels, as Prometheus and metrics.csv both get it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from rollcast.shared.metrics import MEMBER_METRICS, Sample


@dataclass(frozen=True)
class Reading:
    name: str
    value: float
    labels: dict[str, str] = field(default_factory=dict)


def of_member(
    member: str, role: str, samples: Iterable[Sample], policies: Collection[str]
) -> Iterator[Reading]:
    """Only known metrics and policies, each once, whatever the member has sent."""
    for (name, policy), value in {(each.name, each.policy): each.value for each in samples}.items():
        if name in MEMBER_METRICS and (policy is None or policy in policies):
            labels = {"member": member, "role": role} | ({"policy": policy} if policy else {})
            yield Reading(name, value, labels)
