"""Runs `rollcast train` commands as Ray tasks, on nodes that share the sweep's folder."""

import asyncio
import contextlib
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from rollcast.shared.errors import UserError
from rollcast.sweep.workers import LocalWorkers


class RayWorkers:
    def __init__(self, *, uses_gpus: bool) -> None:
        resources = ray.cluster_resources()
        self.cores = max(1, int(resources.get("CPU", 0)))
        self._gpus = min(1, resources.get("GPU", 0) / self.cores) if uses_gpus else 0

    async def run(self, arguments: list[str], log: Path) -> int:
        task = _TASK.options(num_cpus=1, num_gpus=self._gpus, scheduling_strategy="SPREAD")
        reference = task.remote(arguments, log, Path.cwd())
        try:
            code: int | None = await reference
        except asyncio.CancelledError:
            ray.cancel(reference, force=True)  # the run stops in good order once its worker goes
            raise
        except RayError as error:
            cause = str(error).strip().splitlines()[-1]
            advice = " Install rollcast on every node." * ("ModuleNotFoundError" in str(error))
            raise UserError(f"Ray cannot run it: {cause}.{advice}") from None
        if code is None:
            raise UserError(
                f"A node of the Ray cluster has no {log.parent}. Put --out on a file system that "
                "every node has at that path."
            )
        return code

    async def close(self) -> None:
        """Leaving the cluster ends its tasks."""


def _run(arguments: list[str], log: Path, folder: Path) -> int | None:
    async def here() -> int:
        workers = LocalWorkers()
        try:
            return await workers.run(arguments, log)
        finally:
            await workers.close()

    if not log.parent.is_dir():
        return None
    with contextlib.chdir(folder if folder.is_dir() else log.parent):
        return asyncio.run(here())


_TASK: Any = ray.remote(_run)
