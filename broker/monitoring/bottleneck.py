"""Decides which role holds a run back."""

from collections.abc import Mapping

from rollcast.shared.protocol.status import Bottleneck

_SATURATED = 0.8  # of its time
_MOSTLY = 0.5
_SUSPECTS: tuple[Bottleneck, ...] = ("critic", "policy", "both", "broker")


def bottleneck(starved: float, busy: Mapping[str, float | None]) -> Bottleneck | None:
    """`starved` is the share of recent time for which the learners waited for steps.

    That, and not how busy the actors are, points to the actors: real-time ones are never idle.
    """
    known = {role: share for role in _SUSPECTS if (share := busy.get(role)) is not None}
    if starved >= _MOSTLY:
        return "broker" if known.get("broker", 0) >= _SATURATED else "actor"
    if not known.keys() - {"broker"}:
        return None
    busiest = max(known, key=known.__getitem__)
    # There is work to do, so if everybody is idle it is on its way between them.
    return busiest if known[busiest] >= _MOSTLY else "network"
