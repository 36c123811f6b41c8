"""Trains from pixels for hours, with a viewer and actors that come and go, and sees what grows."""

import argparse
import contextlib
import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import median

import psutil

from benchmarks.dashboard_cost import viewer
from benchmarks.harness import Run, machine, scratch_run
from rollcast.reporting.summary import aligned
from rollcast.shared.storage.run_directory import RunDirectory

SETTINGS: dict[str, object] = {
    "env.id": "rollcast/HillClimb-v0",
    "env.frame_stack": 4,
    "replay.capacity": 10_000,  # so that it is soon full
    "eval.interval": 10_000,
    "eval.episodes": 1,
}
_ACTORS = (2, 3, 1)  # in turn
_SAMPLE_SECONDS, _SAMPLES_PER_TURN = 10, 6
_PARTS = 6  # of the time. The first is left out, since replay fills in it.

Samples = defaultdict[tuple[str, str], list[tuple[float, float]]]  # by what and unit, with when


def processes_of(run: Run) -> Iterator[tuple[str, psutil.Process]]:
    launcher = psutil.Process(run.processes[0].pid)
    yield "launcher", launcher
    for child in launcher.children():
        yield "dashboard" if "dashboard" in child.cmdline() else f"fork server {child.pid}", child
    for member in run.when(lambda status: bool(status.members))[1].members:
        yield member.name, (process := psutil.Process(member.pid))
        for kind, child in zip(("watchdog", "simulator"), process.children(True), strict=False):
            yield f"{member.name}'s {kind}", child


def sample(run: Run, samples: Samples, when: float) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):  # an actor is leaving
        for name, process in processes_of(run):
            samples[name, "MB of memory"].append((when, process.memory_info().rss / 1e6))
            samples[name, "descriptors"].append((when, process.num_fds()))
    sizes: defaultdict[str, float] = defaultdict(float)
    for path in run.directory.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            top = path.relative_to(run.directory).parts[0]
            sizes[top] += path.stat().st_size / 1e6 if path.is_file() else 0
    for name, size in sizes.items():
        samples[name, "MB of disk"].append((when, size))


def table_of(samples: Samples) -> str:
    rows = [("", "", *(f"part {part + 1}" for part in range(1, _PARTS)))]
    for (name, unit), own in sorted(samples.items(), key=lambda item: item[0][::-1]):
        parts = ([v for when, v in own if int(when * _PARTS) == part] for part in range(1, _PARTS))
        rows.append((name, unit, *(f"{median(part):.5g}" if part else "" for part in parts)))
    return aligned(rows, 2)


def soak(run: Run, port: int, started: float, seconds: float, samples: Samples) -> None:
    with viewer(port) as pictures:
        for actors in itertools.cycle(_ACTORS):
            run.start("scale", str(run.directory), f"--actors={actors}").wait()
            for _ in range(_SAMPLES_PER_TURN):
                time.sleep(_SAMPLE_SECONDS)
                if (share := (time.monotonic() - started) / seconds) >= 1:
                    return
                sample(run, samples, share)
            if not pictures:
                raise AssertionError("The viewer has had no picture for a minute.")
            samples["viewer", "pictures a minute"].append((share, len(pictures)))
            pictures.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=120)
    parser.add_argument("--port", type=int, default=8091)
    options = parser.parse_args()

    print(machine())
    samples: Samples = defaultdict(list)
    with scratch_run() as run:
        flags = "--steps=1e8", "--http=127.0.0.1:0", f"--dashboard=127.0.0.1:{options.port}"
        run.train(*flags, settings=SETTINGS)
        started, _ = run.when(lambda status: status.weights_version > 1)
        try:
            soak(run, options.port, started, 60 * options.minutes, samples)
            _, last = run.when(lambda status: True)
            print(f"{last.state} at {last.env_steps:,} steps")
            # A restart would hide a leak.
            ages = {name: time.time() - own.create_time() for name, own in processes_of(run)}
            print("minutes old:", {name: round(age / 60) for name, age in ages.items()})
            events = RunDirectory(run.directory).events.latest()
            print("latest events:", dict(Counter((each.source, each.kind) for each in events)))
        finally:
            print(table_of(samples))


if __name__ == "__main__":
    main()
