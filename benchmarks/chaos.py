"""Kills and freezes the roles of a Pendulum run at seeded moments, and then audits its replay."""

import argparse
import contextlib
import os
import random
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import rollcast
from benchmarks.envs import Numbered
from benchmarks.harness import ENVS, Run, machine, scratch_run
from rollcast.shared.protocol.status import Status

ROLES = ("broker", "critic", "policy", "actor")


@dataclass(frozen=True)
class Audit:
    stored: int
    doubled: int
    missing: int  # before a later step of the same environment that is stored
    unsent: int  # taken by an environment after its last stored step


def train(run: Run, *arguments: str, settings: dict[str, object]) -> None:
    counts = run.directory.with_name("counts")
    counts.mkdir(exist_ok=True)
    numbered = {"env.kwargs.folder": str(counts), "eval.interval": 0}
    run.train(*arguments, f"--env={ENVS}:Numbered", settings=settings | numbered)


def audit(directory: Path, counts: Path) -> Audit:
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
        missing=sum(max(steps) - len(set(steps)) for steps in stored.values()),
        unsent=sum(count - max(stored[each], default=0) for each, count in taken.items()),
    )


class Tormentor:
    """It also checks, at each look, that no count of the run has gone back."""

    def __init__(self, run: Run, seed: int) -> None:
        self._run = run
        self._random = random.Random(seed)
        self._counts: list[int] = []  # the steps, and then others
        self.blows: Counter[str] = Counter()

    def strike(self, role: str, freeze_seconds: float = 0) -> None:
        """Once the run has advanced again, kill that role, or freeze it for a while."""
        steps = self._counts[0] if self._counts else 0
        self._run.when(
            lambda status: self._check(status) and status.env_steps > steps, 0.1, patience=120
        )
        time.sleep(self._random.uniform(0, 0.6))
        _, status = self._run.when(
            lambda status: self._check(status) and any(m.role == role for m in status.members),
            0.1,
            patience=120,
        )
        victims = sorted((each.name, each.pid) for each in status.members if each.role == role)
        _, pid = self._random.choice(victims)
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP if freeze_seconds else signal.SIGKILL)
            self.blows[f"{'froze' if freeze_seconds else 'killed'} {role}"] += 1
            if freeze_seconds:
                time.sleep(freeze_seconds)
                os.kill(pid, signal.SIGCONT)

    def rampage(self, roles: Sequence[str], kills: int) -> None:
        """Every tenth kill is followed by a freeze, some long enough to be evicted for."""
        while (done := sum(n for blow, n in self.blows.items() if "killed" in blow)) < kills:
            self.strike(self._random.choice(roles))
            if done % 10 == 9:
                self.strike(roles[done // 10 % len(roles)], self._random.uniform(1, 9))

    def _check(self, status: Status) -> bool:
        counts = [status.env_steps, status.weights_version, *status.updates.values()]
        if any(now < before for now, before in zip(counts, self._counts or counts, strict=True)):
            raise AssertionError(f"counts went back, from {self._counts} to {counts}")
        self._counts = counts
        return status.state == "running"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--steps", type=int, default=5_000, help="to train for after the kills")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    print(machine())
    with scratch_run() as run:
        started = time.monotonic()
        settings = {"replay.prioritized": True, "actors.count": 2, "actors.envs": 1}
        train(run, "pendulum", "--steps=1e9", settings=settings)
        tormentor = Tormentor(run, options.seed)
        tormentor.rampage(ROLES, options.kills)
        _, last = run.when(lambda status: True)
        print(f"by step {last.env_steps:,}: {dict(sorted(tormentor.blows.items()))}", flush=True)
        run.processes[0].terminate()
        run.processes[0].wait()
        code = run.train(f"--steps={last.env_steps + options.steps}", settings={}).wait()
        _, status = run.when(lambda status: True)
        print(f"{status.state} with exit code {code} after {time.monotonic() - started:.0f} s")
        print(f"acknowledged {status.env_steps:,}, resent chunks {status.duplicates}")
        print(audit(run.directory, run.directory.with_name("counts")))
        print(f"return over 100 episodes: {run.score(100):.1f}")


if __name__ == "__main__":
    main()
