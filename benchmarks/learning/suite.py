"""Works through the runs that have no result yet, one at a time."""

import shutil
from collections.abc import Sequence

from benchmarks.harness import machine
from benchmarks.learning import peer_run, rollcast_run, versions
from benchmarks.learning.results import Job, Origin, Program, Result, RunFailed, Store
from benchmarks.learning.rows import Row
from rollcast.shared.storage import locks


def jobs(
    rows: Sequence[Row],
    programs: Sequence[Program],
    seeds: Sequence[int] | None,
    sets: tuple[str, ...],
) -> list[Job]:
    """The programs take turns, so that a slow spell of the machine falls on both."""
    found = []
    for row in rows:
        peer_row = row.peer_row or row
        for seed in seeds or range(row.seeds):
            if "rollcast" in programs:
                found.append(Job(row, "rollcast", seed, sets))
            if "sb3" in programs and peer_row.peer:
                found.append(Job(peer_row, "sb3", seed))
    return list(dict.fromkeys(found))


def run(jobs: Sequence[Job], store: Store, *, keep: bool, redo_stale: bool) -> list[Job]:
    """Returns those that failed."""
    store.folder.mkdir(parents=True, exist_ok=True)
    failed = []
    with (store.folder / "suite.lock").open("a") as lock:
        if not locks.take(lock):
            raise SystemExit(f"The suite is already running in {store.folder}.")
        for job in jobs:
            origin, earlier = versions.origin_of(job), store.result(job)
            if earlier and earlier.origin == origin:
                print(f"{job}: already done")
            elif earlier and not redo_stale:
                is_same_code = earlier.origin.version == origin.version
                how = "the row as it was" if is_same_code else earlier.origin.version
                print(f"{job}: already done, but with {how}; --redo-stale repeats it")
            else:
                try:
                    _measure(job, origin, store, keep=keep)
                except RunFailed as error:
                    print(f"  failed: {error}", flush=True)
                    failed.append(job)
    return failed


def _measure(job: Job, origin: Origin, store: Store, *, keep: bool) -> None:
    print(f"{job}: training", flush=True)
    workspace, commit = store.workspace(job), versions.commit()
    if job.program == "sb3":
        outcome = peer_run.measure(job, _threads_found(job, origin, store))
    else:
        outcome = rollcast_run.measure(job, origin, workspace)
        if (now := versions.origin_of(job).version) != origin.version:
            print("  the source changed during this run, so it is reported apart")
            origin = origin.model_copy(update={"version": f"{origin.version} then {now}"})
    result = Result(
        row=job.row.name,
        program=job.program,
        seed=job.seed,
        origin=origin,
        machine=machine(),
        commit=commit,
        **dict(outcome),
    )
    store.save(job, result)
    print(f"  {result.final_return:,.1f} after {result.seconds:,.0f} s", flush=True)
    if not keep and workspace.exists():
        shutil.rmtree(workspace)


def _threads_found(job: Job, origin: Origin, store: Store) -> int | None:
    """The peer's best thread count, if another seed has found it on this machine."""
    wanted = (job.row.name, origin, machine())
    alike = (each for each in store.results() if (each.row, each.origin, each.machine) == wanted)
    return next((each.threads for each in alike), None)
