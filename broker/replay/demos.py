"""Demonstrations as a buffer of their own, which is never overwritten."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.shared.data import demonstrations
from rollcast.shared.data.bundle import Transitions
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array

Named = dict[str, Array]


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

    def join(ours: Array, theirs: Array) -> Array:
        return np.concatenate([ours, theirs], axis=1)

    def by_name(ours: Named, theirs: Named, axis: int = 1) -> Named:
        return {name: np.concatenate([own, theirs[name]], axis) for name, own in ours.items()}

    def shifted(observation: Named) -> Named:
        """The second's frames will follow the first's."""
        return observation | {n: observation[n] + len(own) for n, own in first.frames.items()}

    return Transitions(
        observation=by_name(first.observation, shifted(second.observation)),
        action=join(first.action, second.action),
        reward=join(first.reward, second.reward),
        next_observation=by_name(first.next_observation, shifted(second.next_observation)),
        discount=join(first.discount, second.discount),
        frames=by_name(first.frames, second.frames, axis=0),
    )
