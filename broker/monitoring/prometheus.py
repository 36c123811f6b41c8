"""Serves `/metrics` for Prometheus, and `/targets` for its HTTP service discovery."""

import asyncio
import json
import socket
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import NamedTuple
from urllib.parse import urlsplit

import prometheus_client
from prometheus_client.registry import Collector

from rollcast.shared.errors import UserError
from rollcast.shared.telemetry.metrics import LAST_SCRAPE_SECONDS, METRICS, MetricReading

_FRESH_SECONDS = 0.5  # so that no number of requests can keep the broker busy
_TIMEOUT_SECONDS = 10.0
_MAX_SCRAPERS = 16
_FROM_PROMETHEUS = "X-Prometheus-Scrape-Timeout-Seconds"  # a header that its scrapes have


class _Scraper(NamedTuple):
    came_at: float
    read_at: float
    expected_by: float


class Exporter:
    """Its threads never touch the run. They have the event loop call `read`."""

    def __init__(self, host: str, port: int) -> None:
        self.read: Callable[[], list[MetricReading]] = list
        self.run_id = ""
        self._scrapers: dict[str, _Scraper] = {}  # by address
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._page, self._read_at, self._stale_at = b"", 0.0, 0.0
        try:
            self._server = _Server(host, port, self)
        except OSError as error:
            raise UserError(
                f"--http: cannot listen on {host}:{port}: {error.strerror}. Choose another address."
            ) from None
        self.address = f"{f'[{host}]' if ':' in host else host}:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def owes_a_scrape(self, since: float) -> bool:
        """Whether a Prometheus has yet to read anything so recent, and is still expected."""
        now = time.monotonic()
        scrapers = self._scrapers.copy().values()
        return any(each.read_at < since and now < each.expected_by for each in scrapers)

    def note_scrape(self, address: str, read_at: float) -> None:
        """`read_at` is when the page that it has been sent was made."""
        now, before = time.monotonic(), self._scrapers.get(address)
        interval = now - before.came_at if before else LAST_SCRAPE_SECONDS
        if before or len(self._scrapers) < _MAX_SCRAPERS:
            wait = min(2 * interval + 1, LAST_SCRAPE_SECONDS)
            self._scrapers[address] = _Scraper(now, read_at, now + wait)

    def page(self) -> tuple[bytes, float]:
        """With when it was made. Raises TimeoutError if the broker is stuck, or still loading."""
        if not self._lock.acquire(timeout=_TIMEOUT_SECONDS):
            raise TimeoutError
        try:
            if time.monotonic() >= self._stale_at:
                self._read_at = time.monotonic()
                asked = asyncio.run_coroutine_threadsafe(self._read(), self._loop)
                families = _Families(asked.result(_TIMEOUT_SECONDS), self.run_id)
                self._page = prometheus_client.generate_latest(families)
                self._stale_at = time.monotonic() + _FRESH_SECONDS
            return self._page, self._read_at
        finally:
            self._lock.release()

    async def _read(self) -> list[MetricReading]:
        return self.read()


@dataclass
class _Families(Collector):
    readings: list[MetricReading]
    run_id: str

    def collect(self) -> Iterator[prometheus_client.Metric]:
        families: dict[str, prometheus_client.Metric] = {}
        for reading in self.readings:
            name, metric = f"rollcast_{reading.name}", METRICS[reading.name]
            if name not in families:
                families[name] = prometheus_client.Metric(name, metric.help, metric.kind)
            whose = {"member": reading.member, "role": reading.role, "policy": reading.policy}
            labels = {key: value for key, value in whose.items() if value}
            labels |= {"run_id": self.run_id, **dict(reading.details)}
            if metric.kind == "histogram" and reading.label == "+Inf":
                families[name].add_sample(f"{name}_count", labels, reading.value)
            if metric.label and reading.label:
                labels = labels | {metric.label: reading.label}
            families[name].add_sample(metric.series(reading.name), labels, reading.value)
        yield from families.values()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, exporter: Exporter) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.exporter = exporter
        super().__init__((host, port), _Handler)

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that hangs up is no concern of the run's."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        exporter, path = self.server.exporter, urlsplit(self.path).path
        if path == "/metrics":
            try:
                page, read_at = exporter.page()
                self._send(page, "text/plain; version=0.0.4")
                if _FROM_PROMETHEUS in self.headers:
                    exporter.note_scrape(self.client_address[0], read_at)
            except TimeoutError:
                self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, "The broker is loading, or stuck")
        elif path == "/targets":
            # Every member's metrics come through the broker, at the address that was just used.
            target = self.headers.get("Host", exporter.address)
            groups = [{"targets": [target], "labels": {}}]
            self._send(json.dumps(groups).encode(), "application/json")
        else:
            self.send_error(HTTPStatus.NOT_FOUND, "Try /metrics or /targets")

    def _send(self, body: bytes, kind: str) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A line for each scrape would drown the broker's log."""
