"""What timing its phases costs each role, as a share of its CPU time, in a real run.

The run has small networks and a quick environment, so that phases are as short as they get. Each
role is started with a CPU clock around all that times, reports or adds up its phases. That clock's
own cost is measured and taken off.
"""

import argparse
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness import machine, scratch_run

ROLES = {
    "broker": ["broker", "pendulum", "--steps=1e6", "--set=actors.envs=1"],
    "critic": ["learner", "critic"],
    "policy": ["learner", "policy"],
    "actor": ["actor"],
    "evaluator": ["actor", "--evaluate"],
}


def run_clocked(report: Path, arguments: list[str]) -> None:
    """Be a role, and keep its timing's CPU seconds and its whole in `report`."""
    from rollcast.broker.monitoring.phase_timings import PhaseTimings
    from rollcast.cli import main
    from rollcast.shared.telemetry.stopwatch import Stopwatch

    spent = [0.0]

    def clocked(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*values: Any) -> Any:
            before, start = time.thread_time(), time.thread_time()
            result = function(*values)
            end, after = time.thread_time(), time.thread_time()
            spent[0] += end - start - min(start - before, after - end)
            return result

        return wrapper

    def keep_reporting() -> None:
        while True:
            with report.open("a") as file:
                print(spent[0], time.process_time(), file=file)
            time.sleep(1)

    for owner, name in ((Stopwatch, "enter"), (Stopwatch, "take"), (PhaseTimings, "add")):
        setattr(owner, name, clocked(getattr(owner, name)))
    threading.Thread(target=keep_reporting, daemon=True).start()
    main(arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=40)
    seconds = parser.parse_args().seconds

    print(machine())
    with scratch_run() as run:
        reports = {role: run.directory.with_name(role) for role in ROLES}
        for role, arguments in ROLES.items():
            place = f"--{'run-dir' if role == 'broker' else 'broker'}={run.directory}"
            command = [
                sys.executable,
                "-m",
                __spec__.name,
                "role",
                reports[role],
                *arguments,
                place,
            ]
            run.processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        run.when(lambda status: status.evaluation is not None)
        time.sleep(seconds)
        for role, report in reports.items():
            lines = report.read_text().splitlines()
            first, last = (
                [float(x) for x in line.split()] for line in (lines[-seconds], lines[-1])
            )
            timing, whole = (b - a for a, b in zip(first, last, strict=True))
            print(f"{role}: {timing / whole:.2%} ({1e3 * timing:.1f} ms of {whole:.1f} s)")


if __name__ == "__main__":
    if sys.argv[1:2] == ["role"]:
        run_clocked(Path(sys.argv[2]), sys.argv[3:])
    else:
        main()
