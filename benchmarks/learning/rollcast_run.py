"""Trains one seed with `rollcast train`, from where it stopped, and scores it with `rollcast eval`.

Seconds are counted here, from the command to its exit, so they include start-up and rollcast's own
evaluations. A resumed run pays for start-up each time.
"""

import contextlib
import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from benchmarks.harness import COMMAND, end_with_parent
from benchmarks.learning.results import Job, Origin, Outcome, Point, RunFailed
from rollcast.broker.monitoring.reports import stored_status
from rollcast.broker.storage.tables import has_return, read_rows
from rollcast.shared.storage.files import write_atomically
from rollcast.shared.storage.run_directory import RunDirectory

_POLL_SECONDS = 0.25
_STOP_SECONDS = 120  # between SIGTERM and SIGKILL


class Progress(BaseModel):
    """What must outlast an interruption, besides the run directory."""

    origin: Origin
    seconds: float = 0.0
    starts: int = 0
    is_trained: bool = False
    evaluated_at: list[float] = []  # the seconds at which each row of evaluations.csv appeared


def measure(job: Job, origin: Origin, workspace: Path) -> Outcome:
    run = _Run(job, origin, workspace)
    if not run.progress.is_trained and run.progress.seconds < job.row.time_limit:
        run.train()
    status = stored_status(run.directory)
    final_return, best_return = run.score("latest"), None
    if best := status.best_evaluation:
        is_final = best.weights_version == status.weights_version
        best_return = final_return if is_final else run.score("best")
    return Outcome(
        curve=run.curve(),
        final_return=final_return,
        best_return=best_return,
        steps=status.env_steps,
        seconds=round(run.progress.seconds, 1),
        resumed=run.progress.starts > 1,
        diagnoses=sorted(
            {
                row["label"]
                for row in read_rows(run.directory.metrics)
                if row["metric"] == "diagnosis" and float(row["value"])
            }
        ),
    )


class _Run:
    def __init__(self, job: Job, origin: Origin, workspace: Path) -> None:
        self._job = job
        self._log = workspace / "output.log"
        self._progress_file = workspace / "progress.json"
        self._table_size = 0
        self.directory = RunDirectory(workspace / "run")
        self.progress = Progress(origin=origin)

        if self._progress_file.exists() and self.directory.identity_file.path.exists():
            earlier = Progress.model_validate_json(self._progress_file.read_bytes())
            if earlier.origin == origin:
                print(f"  continuing after {earlier.seconds:,.0f} s", flush=True)
                self.progress = earlier
                return
            print("  starting again, as the code or the row has changed", flush=True)
        if workspace.exists():
            shutil.rmtree(workspace)
        workspace.mkdir(parents=True)

    def train(self) -> None:
        job, progress = self._job, self.progress
        arguments = [*job.row.arguments, f"--seed={job.seed}", f"--run-dir={self.directory.path}"]
        arguments += [f"--set={each}" for each in job.sets]
        progress.starts += 1
        started = time.monotonic() - progress.seconds
        try:
            with self._command("train", *arguments) as process:
                while process.poll() is None and progress.seconds < job.row.time_limit:
                    time.sleep(_POLL_SECONDS)
                    self._note(time.monotonic() - started)
        finally:
            self._note(time.monotonic() - started)

        if process.returncode:
            raise self._failure(f"`rollcast train` ended with status {process.returncode}")
        is_out_of_time = progress.seconds >= job.row.time_limit
        if not is_out_of_time and not self._has_finished():
            raise self._failure("`rollcast train` was stopped before its last step")
        progress.is_trained = True
        self._save()

    def curve(self) -> list[Point]:
        rows = zip(read_rows(self.directory.evaluations), self.progress.evaluated_at, strict=False)
        return [
            Point(int(row["env_steps"]), seconds, float(row["mean_return"]))
            for row, seconds in rows
            if has_return(row)
        ]

    def score(self, checkpoint: str) -> float:
        options = f"--checkpoint={checkpoint}", f"--episodes={self._job.row.episodes}", "--json"
        with self._command("eval", str(self.directory.path), *options, is_read=True) as process:
            output, _ = process.communicate()
        if process.returncode:
            raise self._failure(f"`rollcast eval` ended with status {process.returncode}")
        return float(json.loads(output)["mean_return"])

    def _has_finished(self) -> bool:
        return self.directory.holds_run and stored_status(self.directory).state == "finished"

    def _note(self, seconds: float) -> None:
        """Bring the clock up to date, and give its time to any new evaluations."""
        progress, table = self.progress, self.directory.evaluations
        progress.seconds = seconds
        if table.exists() and (size := table.stat().st_size) != self._table_size:
            self._table_size = size
            count = sum(1 for _ in read_rows(table))
            del progress.evaluated_at[count:]  # a run that lost steps drops their rows
            progress.evaluated_at += [round(seconds, 1)] * (count - len(progress.evaluated_at))
        self._save()

    def _save(self) -> None:
        data = self.progress.model_dump_json().encode()
        write_atomically(self._progress_file, data, durable=False)

    @contextlib.contextmanager
    def _command(self, *arguments: str, is_read: bool = False) -> Iterator[subprocess.Popen[bytes]]:
        """In a session of its own, so that Ctrl-C reaches it only once, as our SIGTERM."""
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                [*COMMAND, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if is_read else log,
                stderr=log,
                start_new_session=True,
                preexec_fn=end_with_parent,
            )
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _failure(self, what: str) -> RunFailed:
        last_lines = self._log.read_text(errors="replace").splitlines()[-10:]
        return RunFailed("\n    ".join([f"{what}. {self._log} ends:", *last_lines]))
