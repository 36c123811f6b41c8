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
from urllib.parse import urlsplit

import prometheus_client
from prometheus_client.registry import Collector

from rollcast.shared.errors import UserError
from rollcast.shared.telemetry.metrics import METRICS, MetricReading

_FRESH_SECONDS = 0.5  # so that no number of requests can keep the broker busy
_TIMEOUT_SECONDS = 10.0


class Exporter:
    """Its threads never touch the run. They have the event loop call `read`."""

    def __init__(self, host: str, port: int) -> None:
        self.read: Callable[[], list[MetricReading]] = list
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._page, self._stale_at = b"", 0.0
        try:
            self._server = _Server(host, port, self)
        except OSError as error:
            raise UserError(
                f"--http: cannot listen on {host}:{port}: {error.strerror}. Choose another address."
            ) from None
        self.address = f"{f'[{host}]' if ':' in host else host}:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def page(self) -> bytes:
        """Raises TimeoutError if the broker is stuck, or still loading its run."""
        if not self._lock.acquire(timeout=_TIMEOUT_SECONDS):
            raise TimeoutError
        try:
            if time.monotonic() >= self._stale_at:
                asked = asyncio.run_coroutine_threadsafe(self._read(), self._loop)
                families = _Families(asked.result(_TIMEOUT_SECONDS))
                self._page = prometheus_client.generate_latest(families)
                self._stale_at = time.monotonic() + _FRESH_SECONDS
            return self._page
        finally:
            self._lock.release()

    async def _read(self) -> list[MetricReading]:
        return self.read()


@dataclass
class _Families(Collector):
    readings: list[MetricReading]

    def collect(self) -> Iterator[prometheus_client.Metric]:
        families: dict[str, prometheus_client.Metric] = {}
        for reading in self.readings:
            name, metric = f"rollcast_{reading.name}", METRICS[reading.name]
            if name not in families:
                families[name] = prometheus_client.Metric(name, metric.help, metric.kind)
            whose = {"member": reading.member, "role": reading.role, "policy": reading.policy}
            labels = {key: value for key, value in whose.items() if value}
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
                self._send(exporter.page(), "text/plain; version=0.0.4")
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
