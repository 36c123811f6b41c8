"""Sequence replay, for policies with memory (Kapturowski and others, "R2D2", ICLR 2019).

A window follows one stream's links, so it crosses neither an episode's end nor a gap. It starts at
most `burn_in` steps before the first that is trained on, and its last row repeats to fill it.
"""

import numpy as np

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.bundle import Sequences, Transitions, Windows
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.data.windows import POSITION, PREVIOUS_ACTION, SEQUENCE_STEPS
from rollcast.shared.records import Array


class WindowReader:
    def __init__(self, buffer: ReplayBuffer, spec: PolicySpec, burn_in: int) -> None:
        self._buffer, self._burn_in = buffer, burn_in
        self._actions = ActionCodec(spec.action)

    def sequences_around(self, rows: Array, random: np.random.Generator) -> Array:
        """For each transition, those of its sequence, along a new last axis.

        A short sequence repeats some. It is also drawn less often, so every step weighs the same.
        """
        before = self._buffer.previous(rows)
        start = self._back(before, self._buffer.phases(before))
        chain = self._ahead(start, 1 + SEQUENCE_STEPS)
        whole = SEQUENCE_STEPS - self._buffer.phases(start)  # its first steps may have been evicted
        count = np.minimum(np.count_nonzero(np.diff(chain), axis=-1), whole)[..., None]
        picks = (np.arange(SEQUENCE_STEPS) + random.random(count.shape)) * count // SEQUENCE_STEPS
        return np.take_along_axis(chain, 1 + picks.astype(np.int64), axis=-1)

    def transitions(self, rows: Array, *, gamma: float, n_step: int) -> Transitions:
        """`rows` has the axes [..., window, sample]. Only observations keep those two apart."""
        found = self._buffer.transitions(rows, gamma=gamma, n_step=n_step, observe=self._windows)
        samples = (*rows.shape[:-2], -1)
        found.action = found.action.reshape(*samples, *found.action.shape[rows.ndim :])
        found.reward, found.discount = (
            found.reward.reshape(samples),
            found.discount.reshape(samples),
        )
        return found

    def rollout(self, rows: Array, *, gamma: float) -> Sequences:
        """With the observations that came before these steps, and a window for each sequence."""
        buffer = self._buffer
        own = np.union1d(buffer.previous(rows), rows)
        starts, window_of = np.unique(
            self._back(own, buffer.phases(own) + self._burn_in), return_inverse=True
        )
        windows = self._ahead(starts, self._burn_in + SEQUENCE_STEPS)
        steps = (windows[window_of] == own[:, None]).argmax(axis=1)
        seen = np.concatenate([own, np.setdiff1d(windows, own)])
        order = seen.argsort()
        found = buffer.sequences(rows, gamma=gamma)
        found.observation = self._with_actions(seen)
        found.windows = Windows(
            observations=order[np.searchsorted(seen, windows, sorter=order)],
            window=window_of,
            step=steps,
        )
        return found

    def _windows(self, rows: Array) -> dict[str, Array]:
        """Along their last axis, the rows are in order, and within a sequence's length."""
        start = self._back(rows[..., 0], np.array(self._burn_in))
        window = self._ahead(start, self._burn_in + SEQUENCE_STEPS)
        capacity = self._buffer.capacity  # a row may be given by its number or by its index
        is_at = window[..., None, :] % capacity == rows[..., None] % capacity
        return self._with_actions(window) | {POSITION: is_at.argmax(axis=-1)}

    def _with_actions(self, rows: Array) -> dict[str, Array]:
        actions = self._actions.to_network(self._buffer.actions(rows))
        return self._buffer.observations(rows) | {PREVIOUS_ACTION: actions}

    def _back(self, rows: Array, steps: Array) -> Array:
        for step in range(steps.max()):
            rows = np.where(step < steps, self._buffer.previous(rows), rows)
        return rows

    def _ahead(self, rows: Array, length: int) -> Array:
        chain = [rows]
        while len(chain) < length:
            chain.append(self._buffer.following(chain[-1]))
        return np.stack(chain, axis=-1)
