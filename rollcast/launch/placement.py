"""Where and how a run's roles run. Unlike the config, it is not stored with the run."""

from dataclasses import dataclass
from pathlib import Path

from rollcast.broker.server.router import require_safe
from rollcast.settings import http_address
from rollcast.shared.errors import UserError
from rollcast.shared.transport import endpoints, keys


@dataclass(frozen=True)
class Placement:
    bind: str | None = None
    http: str | None = None
    device: str = "auto"
    keys: Path | None = None
    on: str = "local"
    ray_address: str | None = None
    dashboard: str | None = None

    def check(self) -> None:
        if self.device not in ("auto", "cpu", "cuda"):
            raise UserError(f"The device is auto, cpu or cuda, not {self.device!r}.")
        if self.on not in ("local", "ray"):
            raise UserError(f"--on is local or ray, not {self.on!r}.")
        if self.ray_address and self.on != "ray":
            raise UserError("--ray-address goes with --on ray. Add that, or leave it out.")
        http_address(self.http)
        http_address(self.dashboard, "--dashboard")
        broker_keys = keys.for_broker(self.keys)
        for holder in keys.PEERS:
            keys.for_client(self.keys, holder)
        endpoint = self.bind and endpoints.parse(self.bind)
        if endpoint and self.on == "local":
            require_safe(endpoint, broker_keys)
        elif endpoint and not endpoint.startswith("tcp://"):
            raise UserError("With --on ray, --bind takes tcp://HOST:PORT, for every node to reach.")
