"""A ring of rows, linked within their streams, from which transitions are built."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import numpy as np

from rollcast.broker.replay.links import Links
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.bundle import Sequences, Transitions
from rollcast.shared.data.rows import End, row_dtype
from rollcast.shared.data.spec import LATEST_ACTIONS, PolicySpec
from rollcast.shared.data.windows import SEQUENCE_STEPS
from rollcast.shared.records import Array

Observe = Callable[[Array], dict[str, Array]]  # from rows


class ReplayBuffer:
    """Rows have absolute numbers, and those from `oldest` up to `end` are held.

    A row stands for a transition as long as the row before it in its stream is held too.
    """

    def __init__(
        self, spec: PolicySpec, capacity: int, first_row: int = 0, extras: Sequence[str] = ()
    ) -> None:
        self.capacity = capacity
        self.end = self._first_row = first_row
        self.size = 0  # transitions
        self._dtype = row_dtype(spec, extras)
        self._frames, self._stacked = spec.frames, spec.stacked
        self._action_history, self._codec = spec.action_history, ActionCodec(spec.action)
        self._extras = {name: np.zeros(capacity, self._dtype[name]) for name in extras}
        leaves = spec.stored
        self._observation = {name: np.zeros(capacity, leaf.field) for name, leaf in leaves.items()}
        self._action = np.zeros(capacity, spec.action.field)
        self._reward = np.zeros(capacity, np.float32)
        self._terminated = np.zeros(capacity, bool)
        # How far away the stream's previous and next rows are; 0 where there is none.
        self._back = np.zeros(capacity, np.min_scalar_type(capacity))
        self._ahead = np.zeros_like(self._back)
        self._phase = np.zeros(capacity, np.uint8)  # the step's place in its sequence
        self._links = Links()
        self._corrections = np.zeros(0, np.int64)  # row numbers, ascending

    @property
    def oldest(self) -> int:
        return max(self._first_row, self.end - self.capacity)

    @property
    def bytes(self) -> int:
        columns = (
            self._action,
            self._reward,
            self._terminated,
            self._back,
            self._ahead,
            self._phase,
        )
        named = (*self._observation.values(), *self._extras.values())
        return sum(column[: self.end - self.oldest].nbytes for column in (*named, *columns))

    @property
    def longest_open_stream(self) -> int:
        return self._links.longest

    def append(self, rows: Array) -> int:
        """Returns how many rows came after a gap, and so lack the observation before them."""
        orphans = 0
        while len(rows):
            room = self.capacity - self.end % self.capacity  # before the ring's end
            orphans += self._append(rows[:room])
            rows = rows[room:]
        return orphans

    def expect_corrections(self, indices: Array) -> None:
        """Of the rows that are appended next, these hold a person's action."""
        held = self._corrections[np.searchsorted(self._corrections, self.oldest) :]
        self._corrections = np.append(held, self.end + np.unique(indices).astype(np.int64))

    def corrections(self) -> Array:
        """The numbers of those that still stand for transitions."""
        held = self._corrections[np.searchsorted(self._corrections, self.oldest) :]
        return held[self.is_transition(held)]

    def skip_to(self, end: int) -> None:
        """Leave blank the rows that a damaged log has lost."""
        gap = end - self.end
        blank = np.zeros(1, self._dtype)
        blank["end"] = End.TRUNCATED
        self.append(np.broadcast_to(blank, min(gap, self.capacity)))
        self.end = end

    def is_transition(self, rows: Array) -> Array:
        linked: Array = self._back[rows % self.capacity] > 0
        return linked

    def all_transitions(self) -> Array:
        """The numbers of the rows that stand for one, oldest first."""
        rows = np.arange(self.oldest, self.end)
        return rows[self.is_transition(rows)]

    def outcomes(self) -> tuple[Array, int]:
        """Each transition's reward, in no order, and how many of them were terminal."""
        held = slice(min(self.end, self.capacity))
        return self._reward[held][self._back[held] > 0], int(self._terminated[held].sum())

    def streams(self) -> Iterator[Array]:
        """The rows that are held of each stream, oldest first. One without an end is truncated."""
        rows = self.all_transitions()
        previous = self.previous(rows)
        following = dict(zip(previous.tolist(), rows.tolist(), strict=True))
        for head in previous[~self.is_transition(previous)].tolist():
            numbers = [head]
            while numbers[-1] in following:
                numbers.append(following[numbers[-1]])
            yield self._as_rows(np.array(numbers) % self.capacity)

    def transitions(
        self,
        rows: Array,
        *,
        gamma: float,
        n_step: int,
        stack: bool = True,
        observe: Observe | None = None,
    ) -> Transitions:
        """(s, a, r, s′, discount) for row numbers of any shape, over up to `n_step` rewards.

        The window stops at a stream's last row. The discount is 0 if that row terminated, and
        γ to the number of rewards otherwise: after a truncation, a gap, or the newest row.
        `observe` stands in for `observations`.
        """
        observe = observe or partial(self.observations, stack=stack)
        first = last = rows % self.capacity
        reward = self._reward[first].astype(np.float64)
        discount = np.full(rows.shape, gamma)
        for _ in range(n_step - 1):
            ahead = self._ahead[last]
            if not ahead.any():
                break
            last = (last + ahead) % self.capacity
            reward += np.where(ahead > 0, discount * self._reward[last], 0)
            discount = np.where(ahead > 0, discount * gamma, discount)
        discount[self._terminated[last]] = 0
        return Transitions(
            observation=observe(self.previous(rows)),
            action=self._action.take(first, axis=0),
            reward=reward.astype(np.float32),
            next_observation=observe(last),
            discount=discount.astype(np.float32),
        )

    def sequences(self, rows: Array, *, gamma: float, observe: Observe | None = None) -> Sequences:
        """The steps of ascending row numbers, which all stand for transitions."""
        indices = rows % self.capacity
        previous, following = rows - self._back[indices], rows + self._ahead[indices]
        seen, places = np.unique(np.concatenate([previous, rows]), return_inverse=True)
        successor = np.searchsorted(rows, following).clip(max=len(rows) - 1)
        return Sequences(
            observation=(observe or self.observations)(seen),
            before=places[: len(rows)],
            after=places[len(rows) :],
            action=self._action.take(indices, axis=0),
            reward=self._reward[indices],
            discount=np.where(self._terminated[indices], 0, gamma).astype(np.float32),
            log_pi=self.extra("log_pi", rows),
            successor=np.where((following > rows) & (rows[successor] == following), successor, -1),
        )

    def extra(self, name: str, rows: Array) -> Array:
        values: Array = self._extras[name][rows % self.capacity]
        return values

    def previous(self, rows: Array) -> Array:
        """The row before each in its stream, or itself where there is none."""
        before: Array = rows - self._back[rows % self.capacity]
        return before

    def following(self, rows: Array) -> Array:
        after: Array = rows + self._ahead[rows % self.capacity]
        return after

    def phases(self, rows: Array) -> Array:
        """A stream is cut into sequences of equal length. This is each row's place in its own."""
        phases: Array = self._phase[rows % self.capacity].astype(np.int64)
        return phases

    def actions(self, rows: Array) -> Array:
        return self._action.take(rows % self.capacity, axis=0)

    def frames(self, name: str, indices: Array) -> Array:
        return self._observation[name].take(indices, axis=0)

    def observations(
        self, rows: Array, *, stack: bool = True, as_indices: Collection[str] = ()
    ) -> dict[str, Array]:
        """A stream's oldest frame is repeated to fill a stack, as it is for actors.

        The stacks that are named in `as_indices` hold what `frames` takes, and no pixels.
        """
        stacked = self._stacked if stack else []
        indices = rows % self.capacity
        frames = self._latest(indices, self._frames) if stacked else indices
        found = {name: frames if name in stacked else indices for name in self._observation}
        found |= {
            name: self.frames(name, own) for name, own in found.items() if name not in as_indices
        }
        if stack and self._action_history:
            latest = self._latest(indices, self._action_history)
            features = self._codec.features(self.actions(latest))
            found[LATEST_ACTIONS] = features * self.is_transition(latest)[..., None]
        return found

    def _as_rows(self, indices: Array) -> Array:
        rows = np.zeros(len(indices), self._dtype)
        rows["step"], rows["action"] = np.arange(len(rows)), self._action[indices]
        rows["reward"] = self._reward[indices]
        rows["end"][-1] = End.TERMINATED if self._terminated[indices[-1]] else End.TRUNCATED
        for name, column in self._observation.items():
            rows["observation"][name] = column[indices]
        return rows

    def _latest(self, indices: Array, count: int) -> Array:
        """Each row and those before it in its stream, along a new last axis, the newest last."""
        history = [indices]
        while len(history) < count:
            history.append((history[-1] - self._back[history[-1]]) % self.capacity)
        return np.stack(history[::-1], axis=-1)

    def _append(self, rows: Array) -> int:
        start = self.end % self.capacity
        indices = slice(start, start + len(rows))
        numbered = np.arange(indices.start, indices.stop)
        self._evict(indices, numbered)
        self.end += len(rows)
        back = self._links.back(rows, self.end - len(rows), self.oldest)

        for name, column in self._observation.items():
            column[indices] = rows["observation"][name]
        for name, column in self._extras.items():
            column[indices] = rows[name]
        self._action[indices] = rows["action"]
        self._reward[indices] = rows["reward"]
        self._terminated[indices] = rows["end"] == End.TERMINATED.value
        self._phase[indices] = rows["step"] % SEQUENCE_STEPS
        self._back[indices] = back
        self._ahead[indices] = 0
        linked = back.nonzero()
        # A negative index wraps round.
        self._ahead[(numbered - back)[linked]] = back[linked]
        self.size += len(linked[0])
        return int(np.count_nonzero(rows["step"][back == 0]))

    def _evict(self, indices: slice, numbered: Array) -> None:
        ahead = self._ahead[indices]
        successors = (numbered + ahead)[ahead.nonzero()]
        self._back.put(successors, 0, mode="wrap")
        self.size -= len(successors)
        if indices.start == 0:  # once each time round the ring
            self._links.forget(self.oldest)
