"""Trains `hillclimb-android`, times its eight devices, and then injects faults for a while."""

import argparse
import contextlib
import csv
import itertools
import random
import shutil
import statistics
import time
from collections import defaultdict
from pathlib import Path

import psutil

from benchmarks.harness import Run, machine, scratch_run
from rollcast.emulators.android.device.adb import Adb
from rollcast.emulators.android.device.server import AdbServer
from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.virtual.faults import KINDS
from rollcast.shared.protocol.status import Status

FAULTS = (*KINDS, "kill the device", "kill adb")
FAULT_SECONDS = 8


def descendants(run: Run, word: str) -> list[psutil.Process]:
    found = []
    for process in psutil.Process(run.processes[0].pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.name() != "sh" and word in " ".join(process.cmdline()):
                found.append(process)
    return found


def report_rate(run: Run, title: str, seconds: float) -> None:
    def total(status: Status, name: str) -> int:
        return sum(getattr(device, name) for device in status.devices)

    start, first = run.when(lambda status: True)
    time.sleep(seconds)
    end, last = run.when(lambda status: True)
    steps, missed = (
        total(last, name) - total(first, name) for name in ("steps", "missed_deadlines")
    )
    latency = statistics.fmean(device.latency_seconds for device in last.devices)
    print(
        f"{title}: {(last.env_steps - first.env_steps) / (end - start):.1f} steps/s, "
        f"{missed / steps:.1%} late, {1e3 * latency:.0f} ms from a frame to its touch",
        flush=True,
    )


def inject(run: Run, fault: str, chance: random.Random) -> None:
    servers = descendants(run, "nodaemon server")
    if fault.startswith("kill"):
        chance.choice(servers if fault == "kill adb" else descendants(run, "virtual.daemon")).kill()
        return
    ports = (each.cmdline()[2].removeprefix("tcp:") for each in servers)
    reached = [AdbServer(f"127.0.0.1:{port}") for port in ports]
    devices = [Adb(server, serial) for server in reached for serial in server.serials()]
    chance.choice(devices).check(f"fault {fault} {FAULT_SECONDS}")


def seconds_to_recover(run: Run) -> float:
    """From a fault's start until every device has taken a step after its end."""
    started = time.monotonic()
    time.sleep(FAULT_SECONDS + 2)
    _, before = run.when(lambda status: bool(status.devices))
    waiting = {device.name: device.steps for device in before.devices}

    def have_all_played(status: Status) -> bool:
        for device in status.devices:
            if device.activity == "playing" and device.steps != waiting.get(device.name):
                waiting.pop(device.name, None)
        return not waiting

    return run.when(have_all_played, patience=600)[0] - started


def memory(run: Run) -> dict[str, float]:
    """Resident megabytes of each member, and of the largest virtual device and adb server."""
    _, status = run.when(lambda status: bool(status.members))
    groups = {
        f"{each.name} (pid {each.pid})": [psutil.Process(each.pid)] for each in status.members
    }
    groups |= {"a device": descendants(run, "virtual.daemon"), "adb": descendants(run, "nodaemon")}
    sizes = {}
    for name, processes in groups.items():
        with contextlib.suppress(psutil.Error, ValueError):
            sizes[name] = max(each.memory_info().rss for each in processes) / 1e6
    return sizes


def soak(run: Run, minutes: float) -> None:
    chance, recoveries, sizes = random.Random(0), defaultdict(list), defaultdict(list)
    end = time.monotonic() + 60 * minutes
    for fault in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(FAULTS)):
        with contextlib.suppress(DeviceError):  # it was being handed over
            inject(run, fault, chance)
            recoveries[fault].append(seconds_to_recover(run))
        for name, size in memory(run).items():
            sizes[name].append(size)
        time.sleep(10)
    for fault, seconds in recoveries.items():
        print(f"{fault}: {len(seconds)} times, all playing again within {max(seconds):.0f} s")
    for name, own in sizes.items():
        print(f"{name}: {by_sixths(own)} MB")


def by_sixths(values: list[float], average=statistics.median) -> str:
    parts = (values[n * len(values) // 6 : (n + 1) * len(values) // 6] for n in range(6))
    return ", ".join(f"{average(part):.0f}" for part in parts if part)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="of faults")
    parser.add_argument("--seconds", type=float, default=60, help="for each rate; under 100")
    parser.add_argument("--keep", type=Path, help="a folder to copy the run into")
    options = parser.parse_args()

    print(machine())
    with scratch_run() as run:
        run.train("hillclimb-android", "--steps=1e6", settings={})
        _, status = run.when(lambda s: bool(s.devices) and all(each.steps for each in s.devices))
        learners = [psutil.Process(m.pid) for m in status.members if m.role in ("critic", "policy")]
        for learner in learners:
            learner.suspend()
        try:
            report_rate(run, "Acting only", options.seconds)
        finally:
            for learner in learners:
                learner.resume()
        time.sleep(10)
        report_rate(run, "With learners", options.seconds)
        soak(run, options.minutes)

        _, status = run.when(lambda status: status.state == "running")
        run.start("stop", str(run.directory)).wait()
        with (run.directory / "episodes.csv").open(encoding="utf-8") as file:
            returns = [
                float(r["return"]) for r in csv.DictReader(file) if r["ending"] != "interrupted"
            ]
        print(
            f"{status.env_steps:,} steps. Mean return of {len(returns)} whole episodes, by sixths:"
        )
        print(by_sixths(returns, statistics.fmean))
        if options.keep:
            run.processes[0].wait()
            shutil.copytree(run.directory, options.keep)


if __name__ == "__main__":
    main()
