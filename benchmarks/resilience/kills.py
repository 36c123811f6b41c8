"""Kills and freezes the processes of a Pendulum run, from its start to its end, and audits it."""

import argparse
import contextlib
import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Sequence

import psutil

from benchmarks.harness import Run, machine, scratch_run
from benchmarks.resilience import audit
from rollcast.shared.protocol.status import Status
from rollcast.shared.storage.run_directory import RunDirectory

ROLES = ("broker", "critic", "policy", "actor")
# By how often each is struck. `several` is two or more roles at once.
VICTIMS = dict.fromkeys(ROLES, 4) | {"evaluator": 1, "simulator": 2, "several": 2, "launcher": 1}
_PATIENCE = 300


class Tormentor:
    """It also checks, at each look, that no count of the run has gone back."""

    def __init__(self, run: Run, seed: int, launch: Callable[[], subprocess.Popen[bytes]]) -> None:
        self._run, self._launch = run, launch
        self._random = random.Random(seed)
        self._counts: list[int] = []  # the steps, and then others
        self.launcher = launch()
        self.blows: Counter[str] = Counter()

    def strike(self, victim: str, freeze_seconds: float = 0, from_step: int = 0) -> None:
        """Once the run has advanced again, kill that victim, or freeze it for a while."""
        steps = max(from_step, self._counts[0] if self._counts else 0)
        self._when(lambda status: status.env_steps > steps)
        time.sleep(self._random.uniform(0, 0.3))
        number = signal.SIGSTOP if freeze_seconds else signal.SIGKILL
        while not _send(processes := self._processes_of(victim), number):
            time.sleep(0.1)
        self.blows[f"{'froze' if freeze_seconds else 'killed'} {victim}"] += 1
        if freeze_seconds:
            time.sleep(freeze_seconds)
            _send(processes, signal.SIGCONT)
        elif victim == "launcher":
            self._relaunch()

    def rampage(self, victims: dict[str, int], kills: int, steps: int = 0) -> None:
        """Spread over those steps. A freeze follows every 25th, some long enough for eviction."""
        for done in range(kills):
            [victim] = self._random.choices(list(victims), list(victims.values()))
            self.strike(victim, from_step=done * steps // kills)
            if done % 25 == 24:
                self.strike(self._random.choice(ROLES), self._random.uniform(1, 9))
                print(f"{done + 1} kills by step {self._counts[0]:,}", flush=True)

    def _processes_of(self, victim: str) -> list[psutil.Process]:
        if victim == "launcher":
            return [psutil.Process(self.launcher.pid)]
        while True:
            with contextlib.suppress(psutil.NoSuchProcess, IndexError):  # it is being replaced
                return self._pick(victim, self._when(lambda status: True))
            time.sleep(0.1)

    def _pick(self, victim: str, status: Status) -> list[psutil.Process]:
        members = sorted(status.members, key=lambda member: member.name)
        if victim == "several":
            chosen = self._random.sample(members, self._random.randint(2, len(members)))
            return [psutil.Process(member.pid) for member in chosen]
        role = "actor" if victim == "simulator" else victim
        process = psutil.Process(self._random.choice([m.pid for m in members if m.role == role]))
        # An actor's child is the watchdog, whose child is the simulator.
        return [process.children()[0].children()[0] if victim == "simulator" else process]

    def _relaunch(self) -> None:
        """As a service manager would, once the roles have noticed and stopped."""
        self.launcher.wait()
        while RunDirectory(self._run.directory).live_broker():
            time.sleep(0.1)
        self._run.processes.remove(self.launcher)
        self.launcher = self._launch()

    def _when(self, holds: Callable[[Status], bool]) -> Status:
        return self._run.when(lambda now: self._check(now) and holds(now), 0.1, _PATIENCE)[1]

    def _check(self, status: Status) -> bool:
        counts = [status.env_steps, status.weights_version, *status.updates.values()]
        if len(counts) == len(self._counts) and any(map(int.__lt__, counts, self._counts)):
            raise AssertionError(f"counts went back, from {self._counts} to {counts}")
        self._counts = counts
        return status.state == "running"


def _send(processes: Sequence[psutil.Process], number: signal.Signals) -> bool:
    """Whether any was alive to get it."""
    was_alive = False
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            was_alive |= process.status() != psutil.STATUS_ZOMBIE
            process.send_signal(number)
    return was_alive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1_000)
    parser.add_argument("--steps", type=int, default=190_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    print(machine())
    with scratch_run() as run:
        started = time.monotonic()
        settings = {"replay.prioritized": True, "actors.count": 2, "actors.envs": 1}
        settings |= {"eval.interval": 10_000, "eval.episodes": 2}

        def launch() -> subprocess.Popen[bytes]:
            return audit.train(run, f"--steps={options.steps}", settings=settings)

        tormentor = Tormentor(run, options.seed, launch)
        tormentor.rampage(VICTIMS, options.kills, int(0.97 * options.steps))
        _, last = run.when(lambda status: True)
        print(f"by step {last.env_steps:,}: {dict(sorted(tormentor.blows.items()))}", flush=True)
        code = tormentor.launcher.wait()
        _, status = run.when(lambda status: True)
        print(f"{status.state} with exit code {code} after {time.monotonic() - started:.0f} s")
        print(f"acknowledged {status.env_steps:,}, resent chunks {status.duplicates}")
        print(audit.require_whole(run, status.env_steps))
        print(f"return over 100 episodes: {run.score(100):.1f}")


if __name__ == "__main__":
    main()
