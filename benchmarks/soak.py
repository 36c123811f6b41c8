"""Trains the default networks on a full buffer of 20,000, and reports how memory grows."""

import argparse
import statistics
import time
from collections import defaultdict

import psutil

from benchmarks.harness import Run, machine, scratch_run

CAPACITY = 20_000


def memory_by_process(run: Run, seconds: float) -> dict[tuple[str, int], float]:
    """Median resident megabytes, for the roles, their simulators and the launcher."""
    samples = defaultdict(list)
    for _ in range(10):
        _, status = run.when(lambda status: bool(status.members))
        processes = {"launcher": psutil.Process(run.processes[0].pid)}
        for member in status.members:
            processes[member.name] = psutil.Process(member.pid)
            for watchdog in processes[member.name].children():
                processes[f"{member.name}'s watchdog"] = watchdog
                for child in watchdog.children():
                    processes[f"{member.name}'s simulator"] = child
        for name, process in processes.items():
            samples[name, process.pid].append(process.memory_info().rss / 1e6)
        time.sleep(seconds / 10)
    return {process: statistics.median(sizes) for process, sizes in sorted(samples.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()

    print(machine())
    settings = {
        "replay.capacity": CAPACITY,
        "replay.prioritized": True,
        "algo.warmup_steps": CAPACITY,
    }
    with scratch_run() as run:
        run.train("--algo=sac", "--steps=1e9", "--http=127.0.0.1:0", settings=dict(settings))
        # By then every role has done each part of its work, a second checkpoint included.
        _, first = run.when(lambda status: min(status.updates.values()) > 2_000)
        run.when(lambda status: status.evaluation is not None)
        before = memory_by_process(run, 20)
        time.sleep(options.minutes * 60)
        after = memory_by_process(run, 20)
        _, last = run.when(lambda status: status.state == "running")
        log = sum(path.stat().st_size for path in (run.directory / "replay").iterdir())

    print(f"{last.env_steps - first.env_steps:,} steps; the replay log holds {log / 1e6:.1f} MB")
    for (name, pid), size in before.items():
        if later := after.get((name, pid)):
            print(f"{name:22} {size:6.1f} MB to {later:6.1f} MB  {later / size - 1:+.1%}")
        else:
            print(f"{name:22} was restarted")


if __name__ == "__main__":
    main()
