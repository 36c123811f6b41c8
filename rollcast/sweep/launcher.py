"""Checks a sweep, finds it somewhere to run, and reports its results."""

import asyncio
import contextlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from rollcast.launch.devices import has_gpu
from rollcast.launch.display import Display
from rollcast.launch.placement import Placement
from rollcast.launch.ray import address
from rollcast.reporting import comparison
from rollcast.shared.errors import RunFailed, extra
from rollcast.shared.records import printable
from rollcast.sweep import ranking
from rollcast.sweep.directory import SweepDirectory
from rollcast.sweep.plan import Plan, checked
from rollcast.sweep.progress import SweepProgress
from rollcast.sweep.ranking import Outcome
from rollcast.sweep.scheduler import Scheduler
from rollcast.sweep.workers import LocalWorkers, Workers

_CORES_OF_A_SPLIT_RUN = 3
_PLOTTED_TRIALS = 8


async def sweep(
    plan: Plan, placement: Placement, display: Display, *, jobs: int | None, is_split: bool
) -> None:
    """Raises RunFailed if no trial has finished."""
    placement.check()
    directory = SweepDirectory(plan)
    if plan.trials:
        with extra("optuna", "A search"):
            from rollcast.sweep.search import Search
    configs, code = await checked(plan, has_gpu=has_gpu(placement.device))
    # Devices, tabs and robots are not there to be had many times over.
    is_exclusive = any(each.env.realtime or not each.env_kind.has_factory for each in configs)
    is_split |= is_exclusive or "actors.count" in plan.axes  # in process there is one actor
    options = [] if is_split else ["--in-process"]

    async with contextlib.AsyncExitStack() as cleanup:
        cleanup.enter_context(directory.locked())
        directory.take_code(code)
        workers = await _workers(placement, cleanup.enter_context(contextlib.ExitStack()))
        cleanup.push_async_callback(workers.close)
        fitting = workers.cores // (_CORES_OF_A_SPLIT_RUN if is_split else 1)
        jobs = jobs or (1 if is_exclusive else max(1, fitting))
        trials = max(plan.trials, len(directory.trials)) if plan.trials else len(plan.grid())
        verb = "Continuing" if directory.trials else "Starting"
        display.say(
            f"{verb} {trials} × {len(plan.seeds)} runs (trials × seeds), {jobs} at a time, "
            f"in {plan.folder}"
        )
        progress = SweepProgress(trials * len(plan.seeds), display)
        scheduler = Scheduler(plan, directory, workers, jobs, placement.devices, options, progress)
        try:
            with progress:
                if plan.trials:
                    search = Search(plan.axes, plan.seeds[0] + len(directory.trials))
                    outcomes = await scheduler.run_search(search, plan.trials)
                else:
                    outcomes = await scheduler.run_grid()
        except asyncio.CancelledError:
            display.say("The sweep has stopped. The same command continues it.")
            raise
        except ExceptionGroup as errors:
            raise _first_of(errors) from None
        _report(ranking.ranked(outcomes), directory, display)


async def _workers(placement: Placement, cleanup: contextlib.ExitStack) -> Workers:
    if placement.on != "ray":
        return LocalWorkers()
    head = address.prepare(placement.ray_address)
    with extra("ray", "--on ray"):
        from rollcast.launch.ray import cluster
        from rollcast.sweep.ray_workers import RayWorkers
    await cluster.join(head, placement, cleanup)
    return RayWorkers(uses_gpus=placement.devices != ["cpu"])


def _first_of(error: Exception) -> Exception:
    return _first_of(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def _report(outcomes: Sequence[Outcome], directory: SweepDirectory, display: Display) -> None:
    rows = [ranking.row_of(each) for each in outcomes]
    directory.write_table(comparison.as_csv_of(rows))
    display.say(f"\n{ranking.as_table(rows)}\n")
    for outcome in outcomes:
        for seed, why in sorted(outcome.failures.items())[:1]:
            display.note(f"{outcome.trial.name} failed with seed {seed}: {why}")
    if rows[0].state != "finished":
        raise RunFailed("No trial has finished. The same command tries the failed runs again.")
    directory.write_config(outcomes[0].trial, directory.winner)
    _draw([each for each in outcomes if each.runs][:_PLOTTED_TRIALS], directory.picture)
    if ranking.is_close(rows):
        display.say("The first two intervals overlap. More --seeds may tell those trials apart.")
    display.say(
        f"Table    {directory.table}\nPicture  {directory.picture}\n"
        f"Winner   rollcast train {shlex.quote(str(directory.winner))}"
    )


def _draw(outcomes: Sequence[Outcome], path: Path) -> None:
    from rollcast.reporting import comparison_plot  # matplotlib is slow to import

    def group(outcome: Outcome) -> comparison.Group:
        runs, trial = list(outcome.runs.values()), outcome.trial
        label = printable(f"{trial.name} {comparison.in_words(trial.settings)}", 120)
        return comparison.Group(Path(runs[0].config().env.id).name, label, runs)

    comparison_plot.draw(list(map(group, outcomes)), path)
