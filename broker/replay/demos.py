"""Demonstrations as a buffer of their own, which is never overwritten."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.shared.data import demonstrations
from rollcast.shared.data.bundle import Transitions
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array


def buffer_of(episodes: Sequence[Array], spec: PolicySpec) -> ReplayBuffer:
    buffer = ReplayBuffer(spec, sum(map(len, episodes)))
    for rows in episodes:
        buffer.append(rows)
    return buffer


def demonstrated_episodes(path: Path, spec: PolicySpec) -> list[Array]:
    episodes = demonstrations.read(path, spec, as_transitions=True)
    if all(len(rows) < 2 for rows in episodes):
        raise UserError(f"{path} has no step with the observation after it. Save that one too.")
    return episodes


def joined(first: Transitions, second: Transitions) -> Transitions:
    """Each batch of the first, followed by that of the second."""

    def join(ours: Array | dict[str, Array], theirs: Any) -> Array | dict[str, Array]:
        if isinstance(ours, dict):
            return {name: np.concatenate([own, theirs[name]], axis=1) for name, own in ours.items()}
        return np.concatenate([ours, theirs], axis=1)

    return Transitions.model_validate(
        {name: join(own, getattr(second, name)) for name, own in first}
    )
