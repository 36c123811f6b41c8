"""Joins a Ray cluster, and gives the broker an address and keys that suit it."""

import asyncio
import contextlib
import logging
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray

from rollcast.launch.placement import Placement
from rollcast.shared.errors import UserError
from rollcast.shared.transport import endpoints, keys


@dataclass(frozen=True)
class Cluster:
    placement: Placement  # with an address and keys
    host: str  # this machine, as the other nodes know it
    node_id: str
    learner_gpus: float


async def join(head: str | None, placement: Placement, cleanup: contextlib.ExitStack) -> Cluster:
    """Stay in the cluster until `cleanup` is closed. Nothing waits for a join that is cancelled.

    One thread does all of it, since a private cluster dies with the thread that started it.
    """
    cluster: Future[Cluster] = Future()
    cluster.set_running_or_notify_cancel()
    leave = threading.Event()

    def stay() -> None:
        try:
            with _joined(head, placement) as found:
                cluster.set_result(found)
                leave.wait()
        except Exception as error:
            cluster.set_exception(error)

    def end() -> None:
        leave.set()
        if cluster.done():
            thread.join()

    thread = threading.Thread(target=stay, daemon=True)
    thread.start()
    cleanup.callback(end)
    return await asyncio.wrap_future(cluster)


@contextlib.contextmanager
def _joined(head: str | None, placement: Placement) -> Iterator[Cluster]:
    with contextlib.ExitStack() as stack:
        if not ray.is_initialized():  # a caller's own connection is used, and left open
            _connect(head)
            stack.callback(ray.shutdown)
        has_gpu = ray.cluster_resources().get("GPU", 0) > 0
        if placement.devices == ["cuda"] and not has_gpu:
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
            learner_gpus=0.5 if has_gpu and placement.devices != ["cpu"] else 0,
        )


def _connect(head: str | None) -> None:
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if head is None or endpoints.is_local(endpoints.parse(head)):
        options["_node_ip_address"] = "127.0.0.1"
    if head is None:
        options["include_dashboard"] = False
    try:
        ray.init(head or "local", **options)
    except (ConnectionError, RuntimeError) as error:
        raise UserError(f"Cannot use the Ray cluster at {head or 'loopback'}: {error}") from None
