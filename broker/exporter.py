"""Serves `/metrics` for Prometheus, and `/targets` for its HTTP service discovery."""

import json
import socket
import threading
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

import prometheus_client
from prometheus_client.registry import Collector

from rollcast.broker.readings import Reading
from rollcast.shared.errors import UserError
from rollcast.shared.metrics import METRICS


class Exporter(Collector):
    """Its threads see only `readings`, which the broker replaces whole."""

    def __init__(self, host: str, port: int) -> None:
        self.readings: list[Reading] = []
        try:
            self._server = _Server(host, port, self)
        except OSError as error:
            raise UserError(
                f"--http: cannot listen on {host}:{port}: {error.strerror}. Choose another address."
            ) from None
        self.address = f"{f'[{host}]' if ':' in host else host}:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def collect(self) -> Iterator[prometheus_client.Metric]:
        families: dict[str, prometheus_client.Metric] = {}
        for reading in self.readings:
            name, metric = f"rollcast_{reading.name}", METRICS[reading.name]
            if name not in families:
                families[name] = prometheus_client.Metric(name, metric.help, metric.kind)
            suffix = "_total" if metric.kind == "counter" else ""
            families[name].add_sample(name + suffix, reading.labels, reading.value)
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
            self._send(prometheus_client.generate_latest(exporter), "text/plain; version=0.0.4")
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
