"""Takes each of a sweep's trials through its seeds, a few runs at a time."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from rollcast.launch.callbacks import evaluations_of
from rollcast.reporting.comparison import in_words
from rollcast.shared.errors import UserError
from rollcast.shared.process.lifecycle import describe_exit
from rollcast.shared.protocol.status import Status
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.sweep.directory import SweepDirectory, Trial
from rollcast.sweep.plan import Plan
from rollcast.sweep.progress import SweepProgress
from rollcast.sweep.ranking import Curve, Outcome
from rollcast.sweep.workers import Workers

if TYPE_CHECKING:
    from rollcast.sweep.search import Search, SearchTrial

_POLL_SECONDS = 0.25
_TRIES = 3  # of a run that is killed
_WAVES = 4  # of a search, at least, so that later trials can learn from earlier ones


class Scheduler:
    def __init__(
        self,
        plan: Plan,
        directory: SweepDirectory,
        workers: Workers,
        jobs: int,
        devices: list[str],
        options: list[str],
        progress: SweepProgress,
    ) -> None:
        """`options` are for each `rollcast train`."""
        self._plan, self._directory, self._workers = plan, directory, workers
        self._jobs, self._slots = jobs, asyncio.Semaphore(jobs)
        self._options, self._progress = options, progress
        self._runs_on = Counter(dict.fromkeys(devices, 0))

    async def run_grid(self) -> list[Outcome]:
        """Every setting has its first seed before any has its second."""
        known = {repr(sorted(each.settings.items())): each for each in self._directory.trials}
        trials = [
            known.get(repr(sorted(settings.items()))) or self._directory.add(settings)
            for settings in self._plan.grid()
        ]
        self._directory.save()
        outcomes = [Outcome(trial) for trial in trials]
        async with asyncio.TaskGroup() as group:
            for seed in self._plan.seeds:
                for outcome in outcomes:
                    group.create_task(self._run(outcome, seed))
        return outcomes

    async def run_search(self, search: "Search", trials: int) -> list[Outcome]:
        outcomes: list[Outcome] = []

        def upcoming() -> Iterator[tuple[Trial, "SearchTrial"]]:
            for trial in list(self._directory.trials):
                yield trial, search.ask(trial.settings)
            while len(self._directory.trials) < trials:
                if not (asked := search.ask_new([own.settings for own in self._directory.trials])):
                    return
                trial = self._directory.add(asked.settings)
                self._directory.save()
                yield trial, asked

        async def work(queue: Iterator[tuple[Trial, "SearchTrial"]]) -> None:
            for trial, asked in queue:
                outcomes.append(outcome := Outcome(trial))
                await self._try(outcome, asked)
                asked.conclude(outcome.score, is_pruned=trial.is_pruned)

        queue = upcoming()
        async with asyncio.TaskGroup() as group:
            for _ in range(min(self._jobs, max(2, trials // _WAVES))):
                group.create_task(work(queue))
        return outcomes

    async def _try(self, outcome: Outcome, asked: "SearchTrial") -> None:
        """The first seed decides whether the others are run."""
        trial, (first, *others) = outcome.trial, self._plan.seeds
        run = self._directory.run_of(trial, first)

        def report(status: Status) -> None:
            asked.report((steps / status.steps, score) for steps, score in _curve(run))

        def is_behind(status: Status) -> bool:
            report(status)
            if status.state != "running" or not (latest := status.evaluation):
                return False
            return asked.should_prune(latest.std_return / max(1, latest.episodes) ** 0.5)

        if not trial.is_pruned:
            await self._run(outcome, first, is_behind)
        if status := run.last_status():
            report(status)
        if trial.is_pruned:
            if curve := _curve(run):
                outcome.runs[first], outcome.curves[first] = run, curve
            self._progress.ended(f"{_title(trial)} is pruned.", len(self._plan.seeds))
            return
        async with asyncio.TaskGroup() as group:
            for seed in others:
                group.create_task(self._run(outcome, seed))

    async def _run(
        self, outcome: Outcome, seed: int, is_behind: Callable[[Status], bool] = lambda _: False
    ) -> None:
        trial, run = outcome.trial, self._directory.run_of(outcome.trial, seed)
        async with self._slots:
            with self._progress.running(f"{trial.name} seed {seed}") as show:
                training = asyncio.create_task(self._train(trial, seed, run))
                try:
                    while not (await asyncio.wait([training], timeout=_POLL_SECONDS))[0]:
                        if status := run.last_status():
                            show(status)
                        if status and is_behind(status):
                            trial.is_pruned = True
                            self._directory.save()
                            return
                finally:
                    training.cancel()
                    await asyncio.wait([training])
        curve, title = _curve(run), f"{_title(trial)}, seed {seed}"
        if failure := training.result() or ("" if curve else "It was never evaluated."):
            outcome.failures[seed] = failure
            self._progress.ended(f"{title} has failed. {failure}", is_failure=True)
        else:
            outcome.runs[seed], outcome.curves[seed] = run, curve
            self._progress.ended(f"{title}: {curve[-1][1]:.5g}")

    async def _train(self, trial: Trial, seed: int, run: RunDirectory) -> str:
        """Why it has failed, if it has."""
        if (status := run.last_status()) and status.state == "finished" and run.curve.exists():
            return ""
        log = run.path.with_suffix(".log")
        try:
            config = self._directory.config_of(trial)
            command = ["train", str(config), f"--seed={seed}", f"--run-dir={run.path}"]
            for _ in range(_TRIES):
                while run.has_launcher:  # that of a sweep which was killed is still stopping
                    await asyncio.sleep(_POLL_SECONDS)
                if (code := await self._on_a_device([*command, *self._options], log)) >= 0:
                    break
        except UserError as error:
            return str(error)
        if code == 0:
            status = run.last_status()
            return "" if status and status.state == "finished" else "It was stopped."
        said = log.read_text(encoding="utf-8").splitlines() if log.exists() and code > 0 else []
        last = next(filter(str.strip, reversed(said)), f"It {describe_exit(code)}.")
        return f"{last.removeprefix('Error: ')} (See {log})"

    async def _on_a_device(self, command: list[str], log: Path) -> int:
        """The one that has the fewest runs."""
        device = min(self._runs_on, key=self._runs_on.__getitem__)
        self._runs_on[device] += 1
        try:
            return await self._workers.run([*command, f"--device={device}"], log)
        finally:
            self._runs_on[device] -= 1


def _curve(run: RunDirectory) -> Curve:
    """Each evaluation's steps and return, or the mean return of several policies."""
    returns: dict[int, dict[str, float]] = defaultdict(dict)
    for each in evaluations_of(run):
        returns[each.steps][each.policy] = each.mean_return
    return [(steps, fmean(own.values())) for steps, own in sorted(returns.items())]


def _title(trial: Trial) -> str:
    return f"{trial.name} ({in_words(trial.settings)})" if trial.settings else trial.name
