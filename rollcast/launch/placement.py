"""Where and how a run's roles run. Unlike the config, it is not stored with the run."""

from dataclasses import dataclass
from pathlib import Path

from rollcast.broker.server.router import require_safe
from rollcast.launch.devices import devices_in, one_device
from rollcast.settings import http_address
from rollcast.shared.errors import UserError
from rollcast.shared.transport import endpoints, keys

ASKED_FOR = "With --in-process, the run stays in this process"


@dataclass(frozen=True)
class Placement:
    bind: str | None = None
    http: str | None = None
    device: str = "auto"
    keys: Path | None = None
    on: str = "local"
    ray_address: str | None = None
    dashboard: str | None = None
    # Why every role runs in the caller's process, as the start of a sentence. Empty if they do not.
    in_process: str = ""

    @property
    def devices(self) -> list[str]:
        return devices_in(self.device)

    def check(self) -> None:
        if self.devices not in (["auto"], ["cpu"], ["cuda"]) and self.on == "ray":
            raise UserError("Ray gives out the GPUs, so with it --device is auto, cpu or cuda.")
        if self.on not in ("local", "ray"):
            raise UserError(f"--on is local or ray, not {self.on!r}.")
        if self.ray_address and self.on != "ray":
            raise UserError("--ray-address goes with --on ray. Add that, or leave it out.")
        if self.in_process:
            self._require_no_socket()
            one_device(self.device, "a run in process")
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

    def _require_no_socket(self) -> None:
        asked = {
            "--bind": self.bind,
            "--keys": self.keys,
            "--on ray": self.on == "ray",
            "--http": self.http,
            "--dashboard": self.dashboard,
        }
        instead = {
            "--http": " The run's metrics.csv has the same metrics.",
            "--dashboard": " `rollcast dashboard RUN_DIR` shows its charts, from another terminal.",
        }
        for flag, value in asked.items():
            if value:
                raise UserError(
                    f"{self.in_process}, with no socket and no other process. So it cannot have "
                    f"{flag}.{instead.get(flag, '')}"
                )
