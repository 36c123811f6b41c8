"""The broker role: connects a `Run` to the socket, the clock and the disk."""

import asyncio
import contextlib
import errno
import logging
import time
from collections.abc import Callable, Iterator
from functools import partial

from rollcast.broker.monitoring.prometheus import Exporter
from rollcast.broker.monitoring.readings import for_grafana, readings_of
from rollcast.broker.monitoring.reporter import Reporter
from rollcast.broker.run import Run
from rollcast.broker.server.dispatcher import Dispatcher
from rollcast.broker.server.router import Router
from rollcast.broker.storage import opening
from rollcast.shared.config.layers import Layer, differences
from rollcast.shared.errors import RunFailed
from rollcast.shared.process.health import Service
from rollcast.shared.process.lifecycle import first_of, hurried
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.status import State
from rollcast.shared.storage.run_directory import LiveBroker, RunDirectory
from rollcast.shared.telemetry import logs
from rollcast.shared.telemetry.events import EventRecorder, event
from rollcast.shared.telemetry.metrics import MetricReading
from rollcast.shared.transport import endpoints
from rollcast.shared.transport.keys import BrokerKeys

log = logging.getLogger(__name__)

SYNC_SECONDS = 1.0  # what a power cut can take from the log
# The least and most time that it goes on reporting the run's end, until its members have left.
_LINGER_SECONDS = (1.0, 10.0)


async def serve(
    directory: RunDirectory,
    changes: Layer,
    stop: asyncio.Event,
    *,
    bind: str | None,
    http: tuple[str, int] | None,
    keys: BrokerKeys | None,
    linger: float,
    accepts_change: bool,
    has_gpu: bool,
) -> State | None:
    """Be the run's broker until it is over, and say how it ended."""
    opening.examine(directory)  # before even the lock is written; `Run` looks again under it
    opening.require_writable(directory)
    with directory.locked(), EventRecorder("broker").listening(logs.ROOT) as events:
        config = directory.config_under(changes)
        changed = differences(directory.written_config(), config) if directory.holds_run else []
        exporter = Exporter(*http) if http else None
        with contextlib.closing(
            Router(bind or endpoints.private_to(directory.path), keys)
        ) as router:
            try:
                run = Run(
                    directory,
                    config,
                    time.monotonic(),
                    changes,
                    accepts_change=accepts_change,
                    has_gpu=has_gpu,
                )
                endpoint = endpoints.connectable(router.endpoint)
                directory.announce(
                    LiveBroker(endpoint=endpoint, keys=keys.folder if keys else None)
                )
            except OSError as error:
                raise RunFailed(disk_trouble(directory, error)) from None
            logs.attach(logs.LogFile(directory.logs, "broker"))
            events.send_to(directory.events.append)  # only now, since a refusal changes nothing
            log.info(
                "Listening on %s for the run in %s, at %d of %d steps.",
                *(router.endpoint, directory.path, run.ledger.env_steps, config.steps),
            )
            steps = run.ledger.env_steps
            start = f"Took up the run at step {steps:,}." if steps else "Began the run."
            log.info("%s", start, extra=event("started"))
            if changed:
                log.info("Changed %s.", ", ".join(changed), extra=event("changed"))
            if exporter:
                log.info("Metrics are at http://%s/metrics.", exporter.address)
            broker = Broker(run, router, exporter)
            await first_of(broker.serve(stop, linger), broker.service.run())
            return run.outcome


class Broker:
    def __init__(self, run: Run, router: Router, exporter: Exporter | None) -> None:
        self._run = run
        self._router = router
        self._exporter = exporter
        if exporter:
            exporter.read, exporter.run_id = self._readings, run.identity.run_id
        self.service = Service()
        self._dispatcher = Dispatcher(run, router.send)
        self._reporter = Reporter(run)
        self._crash: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def _readings(self) -> list[MetricReading]:
        with self._guarded():
            status = self._dispatcher.status()
            return [*readings_of(self._run, status), *for_grafana(self._run, status)]
        return []

    async def serve(self, stop: asyncio.Event, linger: float) -> None:
        """Serve until the run ends. Unless it was stopped, answer for `linger` seconds more."""
        run = self._run
        self._router.listen(
            partial(self._dispatch, self._dispatcher.receive),
            partial(self._dispatch, self._dispatcher.finish_pushes),
            lambda: self._dispatcher.reject("an unknown key.", time.monotonic()),
        )
        await first_of(self._beat_until_over(), self._sync(), self._obey(stop), self._crash)
        with self._guarded():
            self._reporter.write_final_state(self._dispatcher.status(), time.monotonic())
        self._reporter.log_ending()  # only now, since that may have failed
        ended = time.monotonic()
        await first_of(self._linger(lambda: self._awaits_members(ended)), stop.wait())
        with self._guarded():  # only now, since a member's last counts come as it leaves
            self._reporter.log_metrics(self._dispatcher.status(), ended)
        until = ended + linger
        await first_of(
            self._linger(lambda: time.monotonic() < until and not run.is_stopping), stop.wait()
        )
        if exporter := self._exporter:  # or the end would look like a crash
            await self._linger(lambda: exporter.owes_a_scrape(ended) and not hurried.is_set())
        if run.outcome == "failed":
            raise RunFailed(f"The run has failed: {run.reason}")

    def _dispatch(self, handle: Callable[..., None], *arguments: object) -> None:
        if self._router.is_closed:
            return
        try:
            with self._guarded():
                handle(*arguments, time.monotonic())
        except Exception as error:
            # Memory may no longer match the log, so hear nothing more. A restart rebuilds it.
            self._router.close()
            if not self._crash.done():
                self._crash.set_exception(error)
        self._run.meter.stopwatch.enter("wait_for_message")

    async def _beat_until_over(self) -> None:
        while True:
            now = time.monotonic()
            self._run.meter.stopwatch.enter("housekeeping")
            with self._guarded():
                self._dispatcher.beat(now)
                if not self._run.outcome:
                    self._report(now)
            self._run.meter.stopwatch.enter("wait_for_message")
            self.service.in_the_run()
            if self._run.outcome:
                return
            await asyncio.sleep(wire.BEAT_SECONDS)

    async def _sync(self) -> None:
        began = time.monotonic()
        while True:
            await asyncio.sleep(max(0, began + SYNC_SECONDS - time.monotonic()))
            began = time.monotonic()
            with self._guarded():
                await asyncio.to_thread(self._run.write_ahead_log.sync)

    async def _obey(self, stop: asyncio.Event) -> None:
        """Stop on a signal. Members are told to wait, as the broker may be being restarted."""
        await stop.wait()
        self._dispatcher.is_handing_over = True
        self._run.stop(time.monotonic())
        await asyncio.Event().wait()

    def _awaits_members(self, ended: float) -> bool:
        least, most = _LINGER_SECONDS
        return time.monotonic() - ended < (most if self._run.members else least)

    async def _linger(self, is_wanted: Callable[[], bool]) -> None:
        while is_wanted():
            self.service.in_the_run()
            self._dispatcher.beat(time.monotonic())
            await asyncio.sleep(0.1)

    def _report(self, now: float) -> None:
        status = self._dispatcher.status()
        self.service.describe(f"{status.env_steps:,} steps, {status.state_in_words()}")
        self._reporter.report(status, now)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """Fail the run on a disk error, so that nothing more is acknowledged."""
        try:
            yield
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                raise  # too many connections, which a restart clears
            self._run.fail(disk_trouble(self._run.directory, error), even_if_over=True)


def disk_trouble(directory: RunDirectory, error: OSError) -> str:
    return (
        f"cannot write in {directory.path}: {error.strerror}. Nothing acknowledged is lost. "
        "If the disk is full, make room; then run the same command to go on."
    )
