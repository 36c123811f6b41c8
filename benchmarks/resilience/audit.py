"""Trains on an environment that numbers its steps, and checks replay against those numbers."""

import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import rollcast
from benchmarks.envs import Numbered
from benchmarks.harness import ENVS, Run


@dataclass(frozen=True)
class Audit:
    stored: int
    doubled: int
    missing: int  # before a later step of the same environment that is stored
    unsent: int  # taken by an environment after its last stored step


def train(run: Run, *arguments: str, settings: dict[str, object]) -> subprocess.Popen[bytes]:
    run.counts.mkdir(exist_ok=True)
    numbered = {"env.kwargs.folder": str(run.counts), "eval.interval": 0}
    return run.train(*arguments, f"--env={ENVS}:Numbered", settings=numbered | settings)


def audit(directory: Path, counts: Path, *, is_full: bool = False) -> Audit:
    """If replay `is_full`, it has let each environment's oldest steps go."""
    replay = rollcast.read_replay(directory)
    before, after = (
        np.rint(replay[key][:, -2:] / Numbered.SCALE).astype(np.int64)
        for key in ("observation", "next_observation")
    )
    if not np.array_equal(after - before, np.broadcast_to([0, 1], after.shape)):
        raise AssertionError("a transition joins observations that did not follow each other")
    stored = defaultdict(list)
    for instance, count in after.tolist():
        stored[instance].append(count)
    taken = {int(path.name): int(path.read_text() or 0) for path in counts.iterdir()}
    return Audit(
        stored=len(after),
        doubled=sum(len(steps) - len(set(steps)) for steps in stored.values()),
        missing=sum(
            max(own) - (min(own) - 1 if is_full else 0) - len(set(own)) for own in stored.values()
        ),
        unsent=sum(count - max(stored[each], default=0) for each, count in taken.items()),
    )


def require_whole(run: Run, steps: int, *, is_full: bool = False) -> Audit:
    found = audit(run.directory, run.counts, is_full=is_full)
    if found.doubled or found.missing or not (is_full or found.stored == steps):
        raise AssertionError(f"{found}, of {steps:,} acknowledged steps")
    return found
