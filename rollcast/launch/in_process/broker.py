"""The broker's turn: a `Run` whose members call it directly, with its reports and its ending."""

import bdb
import contextlib
import logging
import os
import socket
import time
from collections.abc import Iterator
from typing import Literal, Self

from rollcast.broker.broker import disk_trouble
from rollcast.broker.monitoring.reporter import Reporter
from rollcast.broker.monitoring.reports import status_of
from rollcast.broker.monitoring.trend import Trend
from rollcast.broker.run import STOP_SECONDS, Run
from rollcast.broker.server import handlers
from rollcast.broker.server.membership import Member
from rollcast.launch.display import Display
from rollcast.shared.errors import RollcastError, RunFailed
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.status import Status
from rollcast.shared.records import MAX_NAME_LENGTH, printable
from rollcast.shared.storage.run_directory import LiveBroker, RunDirectory
from rollcast.shared.telemetry.events import event
from rollcast.shared.telemetry.meter import Meter
from rollcast.shared.telemetry.stopwatch import Phase

log = logging.getLogger(__name__)

_BEAT_SECONDS = 1.0


class LocalBroker:
    """However its `with` block ends, the run is checkpointed and its status says why."""

    def __init__(self, directory: RunDirectory, display: Display) -> None:
        """The caller has stored the run's config and spec, and holds the directory's lock."""
        try:
            self.run = Run(directory, directory.config(), time.monotonic())
        except OSError as error:
            raise RunFailed(disk_trouble(directory, error)) from None
        self.run.ledger.tally.paused = False  # nobody could resume it
        self._display = display
        self._reporter, self._trend = Reporter(self.run), Trend()
        self._meters: dict[Member, Meter] = {}
        self._beat_due = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run, now = self.run, time.monotonic()
        # A failure to write must not hide the failure that came first.
        hidden = [RunFailed] if isinstance(error, Exception) else []
        with contextlib.ExitStack() as ending:
            ending.enter_context(contextlib.suppress(*hidden))
            ending.callback(self._reporter.log_ending)  # last, since the writing may fail
            ending.enter_context(self.writing())
            ending.callback(run.write_ahead_log.close)
            if isinstance(error, Exception) and not isinstance(error, bdb.BdbQuit):
                run.fail(_in_words(error), even_if_over=True)
            elif not run.outcome:
                run.stop(now)
                run.advance(now + max(STOP_SECONDS))  # there is nobody to wait for
            status = self._status(now)
            self._reporter.write_final_state(status, now)
            self._reporter.log_metrics(status, now)
            self._display.show(status)

    def join(
        self, role: Literal["actor", "evaluator", "both"], meter: Meter, device: str | None = None
    ) -> Member:
        with self.writing() as run:
            ordinal = run.ledger.tally.starts.get(role, 0)
            run.ledger.tally.count_start(role, 0)
            run.write_ahead_log.record_tally()  # so that no later start has the same ordinal
        hello = wire.Hello(
            role=role,
            session=f"in-process-{ordinal}",
            host=printable(socket.gethostname(), MAX_NAME_LENGTH) or "unknown",
            pid=os.getpid(),
            device=device,
        )
        member = run.members.add(role.encode(), hello, ordinal, time.monotonic())
        self._meters[member] = meter
        return member

    def announce(self) -> None:
        """From now on, other commands read this run's status from its file."""
        self.beat()
        with self.writing() as run:
            log.info(
                "Training in process, from step %d.", run.ledger.env_steps, extra=event("started")
            )
            run.directory.announce(LiveBroker(caller_pid=os.getpid()))

    def beat(self) -> None:
        """Report, if that is due. It goes by the clock, so it must not affect learning."""
        if (now := time.monotonic()) < self._beat_due:
            return
        self._beat_due = now + _BEAT_SECONDS
        with self.writing() as run:
            status = self._status(now)
            self._reporter.report(status, now)
            self._reporter.write_profile()
            run.directory.write_status(status)
            run.write_ahead_log.sync()
        self._display.show(status)

    @contextlib.contextmanager
    def writing(self, phase: Phase = "housekeeping") -> Iterator[Run]:
        """Around each change of the run. After an error in one, it must take no more."""
        run = self.run
        run.meter.stopwatch.enter(phase)
        try:
            yield run
        except OSError as error:
            run.fail(disk_trouble(run.directory, error), even_if_over=True)
            raise RunFailed(f"The run has failed: {run.reason}") from None
        except Exception as error:
            run.fail(_in_words(error), even_if_over=True)
            raise
        run.meter.stopwatch.enter("wait_for_message")

    def _status(self, now: float) -> Status:
        run = self.run
        for member, meter in self._meters.items():
            heartbeat = wire.Heartbeat(
                weights_version=run.ledger.weights_version,
                metrics=meter.samples(),
                durations=meter.stopwatch.take(),
            )
            handlers.answer(run, member, heartbeat, now)
        self._trend.mark(run, now)
        if run.outcome != "failed":  # it may be the disk that has failed
            run.write_ahead_log.record_tally()
        status = status_of(run, self._trend)
        status.bottleneck = None  # none waits for another here; each one's `busy` is its share
        return status


def _in_words(error: Exception) -> str:
    text = str(error) if isinstance(error, RollcastError) else f"{type(error).__name__}: {error}"
    return printable(text, wire.MAX_TEXT)
