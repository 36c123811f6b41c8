"""Finds the Ray cluster to join. It runs before Ray is imported, which reads its settings then."""

import contextlib
import os
import socket
from pathlib import Path

from rollcast.shared.errors import UserError
from rollcast.shared.transport import endpoints

_PROBE_SECONDS = 5.0


def prepare(wanted: str | None) -> str | None:
    """The head's address, or None if a private cluster is to be started."""
    head = _find(wanted or os.environ.get("RAY_ADDRESS"))
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Ray's handler would answer SIGTERM with a stack dump and an abort.
    os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")
    if head is None:
        # Whatever its name says, on Linux too this is what keeps a cluster on loopback.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    return head


def _find(address: str | None) -> str | None:
    if address not in (None, "auto"):
        return None if address == "local" else _answering(str(address))
    # `ray start` leaves its address there, even after it has crashed.
    folder = os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp"
    with contextlib.suppress(OSError, UserError):
        return _answering(Path(folder, "ray", "ray_current_cluster").read_text().strip())
    if address == "auto":
        raise UserError("No Ray cluster is running on this machine. Give --ray-address HOST:PORT.")
    return None


def _answering(address: str) -> str:
    """Ray itself would go on trying for many minutes."""
    head = endpoints.host_and_port(address)
    if head is None:
        raise UserError(
            f"--ray-address takes the head's HOST:PORT, as `ray start` prints it, not {address!r}. "
            "Run rollcast on a node of the cluster: Ray Client cannot reach the broker."
        )
    try:
        socket.create_connection(head, _PROBE_SECONDS).close()
    except OSError as error:
        raise UserError(
            f"No Ray cluster answers at {address} ({error}). Check the address, or start one "
            "with `ray start --head`."
        ) from None
    return address
