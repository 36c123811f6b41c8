"""Writes a run's status, metrics and profile into its directory, as each falls due."""

import logging

from rollcast.broker.monitoring.readings import readings_of
from rollcast.broker.monitoring.reports import profile_of
from rollcast.broker.run import Run
from rollcast.shared.protocol.status import Status
from rollcast.shared.telemetry.events import event
from rollcast.shared.telemetry.stopwatch import REPORT_SECONDS

log = logging.getLogger(__name__)

_METRICS_SECONDS = 10.0


class Reporter:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._metrics_due = self._durations_due = 0.0

    def report(self, status: Status, now: float) -> None:
        run = self._run
        if now >= self._durations_due:
            self._durations_due = now + REPORT_SECONDS
            run.phase_timings.add(run.meter.stopwatch.take())
        if now >= self._metrics_due:
            self._metrics_due = now + _METRICS_SECONDS
            run.directory.write_status(status)
            if status.state == "running":
                self.log_metrics(status, now)

    def log_metrics(self, status: Status, now: float) -> None:
        run = self._run
        readings = readings_of(run, status, is_last=bool(run.outcome))
        run.csv_logs.metrics(run.seconds(now), status.env_steps, readings)
        self.write_profile()

    def write_profile(self) -> None:
        if self._run.has_advanced:  # or an earlier broker's profile is the better one
            self._run.directory.write_profile(profile_of(self._run))

    def log_ending(self) -> None:
        run = self._run
        if not run.outcome:
            return
        why = f": {run.reason.rstrip('.')}" if run.reason else ""
        log.info(
            "The run has %s at %d steps%s.",
            *(run.outcome, run.ledger.env_steps, why),
            extra=event(run.outcome),
        )

    def write_final_state(self, status: Status, now: float) -> None:
        self._metrics_due = self._durations_due = 0.0
        self.report(status, now)
        for point in self._run.csv_logs.update_means.flush():
            self._run.csv_logs.update(self._run.seconds(now), status.env_steps, point)
        self._run.save_checkpoint(now)
        self._run.write_ahead_log.sync()
