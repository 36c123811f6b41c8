"""The routes by which a page works at the workbench, one request at a time."""

import threading
from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from rollcast.dashboard.android.workbench import Edit, Workbench, WorkbenchState

_MAX_PICTURE_BYTES = 32 << 20


def router_for(workbench: Workbench) -> APIRouter:
    router, lock = APIRouter(prefix="/calibration"), threading.Lock()

    def doing(work: Callable[[], None]) -> WorkbenchState:
        with lock:
            work()
            return workbench.bench()

    @router.post("/picture")
    async def picture(request: Request) -> WorkbenchState:
        data = bytearray()
        async for part in request.stream():
            data += part
            if len(data) > _MAX_PICTURE_BYTES:
                raise HTTPException(413, f"A picture may have {_MAX_PICTURE_BYTES >> 20} MiB.")
        return await run_in_threadpool(doing, lambda: workbench.look_at(data))

    @router.post("/edit")
    def edit(edit: Edit) -> WorkbenchState:
        return doing(lambda: workbench.edit(edit))

    @router.post("/save")
    def save() -> WorkbenchState:
        return doing(workbench.save)

    @router.post("/discard")
    def discard() -> WorkbenchState:
        return doing(workbench.reopen)

    return router
