"""Joins a Ray cluster, and gives the broker an address and keys that suit it."""

import contextlib
import logging
import os
import socket
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray

from rollcast.launch.placement import Placement
from rollcast.shared.errors import UserError
from rollcast.shared.transport import endpoints, keys

_LOOPBACK = "127.0.0.1"
_PROBE_SECONDS = 5.0


@dataclass(frozen=True)
class Cluster:
    placement: Placement  # with an address and keys
    host: str  # this machine, as the other nodes know it
    node_id: str
    learner_gpus: float


@contextlib.contextmanager
def joined(placement: Placement) -> Iterator[Cluster]:
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():  # a caller's own connection is used, and left open
            _connect(placement.ray_address or os.environ.get("RAY_ADDRESS") or "auto")
            stack.callback(ray.shutdown)
        has_gpu = ray.cluster_resources().get("GPU", 0) > 0
        if placement.device == "cuda" and not has_gpu:
            raise UserError("--device cuda: the Ray cluster has no GPU. Use --device cpu.")
        folder = placement.keys
        if folder is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rollcast-keys-")))
            keys.generate(folder)
        host = ray.util.get_node_ip_address()
        host = f"[{host}]" if ":" in host else host
        yield Cluster(
            replace(placement, bind=placement.bind or f"tcp://{host}:0", keys=folder),
            host,
            ray.get_runtime_context().get_node_id(),
            learner_gpus=0.5 if has_gpu and placement.device != "cpu" else 0,
        )


def _connect(address: str) -> None:
    """To the cluster at `address`. For `auto`, to this machine's, or else to a private new one."""
    head = None if address in ("auto", "local") else _reachable(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

    def init(address: str, **options: Any) -> None:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)

    try:
        if head and endpoints.is_local(endpoints.parse(address)):
            init(address, _node_ip_address=_LOOPBACK)
        else:
            init(address)
    except (ConnectionError, RuntimeError) as error:
        if address != "auto":
            raise UserError(f"Cannot join the Ray cluster at {address}: {error}") from None
        init("local", include_dashboard=False, _node_ip_address=_LOOPBACK)


def _reachable(address: str) -> tuple[str, int]:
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
    return head
