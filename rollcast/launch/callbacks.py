"""Passes each of a run's evaluations to the function that `train` was given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rollcast.broker.storage.tables import has_return, read_rows
from rollcast.shared.storage.run_directory import RunDirectory


@dataclass(frozen=True)
class Evaluation:
    """One policy's score. `load_policy(run_dir, policy, checkpoint=steps)` loads that policy.

    Attributes:
        steps: The training steps that the run had taken.
        mean_return: The mean over the evaluation's episodes.
        std_return: The standard deviation of their returns.
        episodes: How many were played.
        win_rate: The share of games that were won, if they had outcomes.
        seconds: For how long the run had trained.
        policy: The policy's name, which is `default` for a single agent.
        run_dir: The run directory.
    """

    steps: int
    mean_return: float
    std_return: float
    episodes: int
    win_rate: float | None
    seconds: float
    policy: str
    run_dir: Path


Callback = Callable[[Evaluation], object]


class EvaluationRelay:
    """It reads the run's table, so none is missed however slow the callback is."""

    def __init__(self, callback: Callback | None = None) -> None:
        self._callback = callback
        self._directory: RunDirectory | None = None
        self._seen: set[Evaluation] = set()
        self._size = 0
        self._error: Exception | None = None

    def follow(self, directory: RunDirectory) -> None:
        """From now on. A run that is continued does not repeat its earlier evaluations."""
        self._seen = set(evaluations_of(directory)) if self._callback else set()
        self._directory = directory

    def deliver(self) -> bool:
        """Call back with any new evaluations. Returns whether the run should stop."""
        for evaluation in self._new():
            assert self._callback
            try:
                answer = self._callback(evaluation)
            except Exception as error:
                self._error, answer = error, True
            # Only True, since a callback may end in a call that returns a count or a handle.
            if isinstance(answer, bool | np.bool_) and answer:
                self._callback = None
                return True
        return False

    def raise_any_error(self) -> None:
        """The callback's own, once the run is safe on disk."""
        if self._error:
            raise self._error

    def _new(self) -> list[Evaluation]:
        directory = self._directory
        if not (self._callback and directory and directory.evaluations.exists()):
            return []
        size, self._size = self._size, directory.evaluations.stat().st_size
        found = evaluations_of(directory) if size != self._size else []
        new = [each for each in found if each not in self._seen]
        self._seen.update(new)
        return new


def evaluations_of(directory: RunDirectory) -> list[Evaluation]:
    """Oldest first, without any in which every episode crashed."""
    return [
        Evaluation(
            steps=int(float(row["env_steps"])),
            mean_return=float(row["mean_return"]),
            std_return=float(row["std_return"]),
            episodes=int(float(row["episodes"])),
            win_rate=float(row["win_rate"]) if row.get("win_rate") else None,
            seconds=float(row["seconds"]),
            policy=row["policy"],
            run_dir=directory.path,
        )
        for row in read_rows(directory.evaluations)
        if has_return(row)
    ]
