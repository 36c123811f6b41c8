"""Checks that each update changes only its own part. Split, any other change would be lost."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch

from rollcast.learners.algorithm import Algorithm
from rollcast.learners.user_algorithms.mistakes import mistake

_CHECKED_CALLS = 8  # of each method, in each process


class OwnershipCheck:
    def __init__(self, algorithm: Algorithm[Any], *, is_on: bool) -> None:
        self._algorithm, self._is_on = algorithm, is_on
        self._calls: Counter[str] = Counter()

    @contextlib.contextmanager
    def around(self, method: str, part: str, owned: frozenset[str]) -> Iterator[None]:
        self._calls[method] += 1
        is_checked = self._is_on and self._calls[method] <= _CHECKED_CALLS
        state = self._algorithm.state_dict() if is_checked else {}
        before = {k: v.clone() for k, v in state.items() if k.partition(".")[0] not in owned}
        yield
        after = self._algorithm.state_dict() if before else {}
        for key, tensor in before.items():
            if not torch.allclose(tensor, after[key], rtol=0, atol=0, equal_nan=True):
                raise mistake(
                    type(self._algorithm),
                    f"{method} changes {key.partition('.')[0]}, which is not in the {part} part, "
                    "so the change would be lost when the parts run in separate processes. "
                    f"Name it in the {part} part, or change it in the other part's update",
                )
