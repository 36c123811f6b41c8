"""The routes by which a page edits a profile, one request at a time."""

import threading
from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from rollcast.emulators.android.tools.profile_editor import EditorState, ProfileEditor
from rollcast.emulators.android.tools.profile_edits import Edit

_MAX_PICTURE_BYTES = 32 << 20


def router_for(editor: ProfileEditor) -> APIRouter:
    router, lock = APIRouter(prefix="/calibration"), threading.Lock()

    def doing(work: Callable[[], None]) -> EditorState:
        with lock:
            work()
            return editor.state()

    @router.post("/picture")
    async def picture(request: Request) -> EditorState:
        data = bytearray()
        async for part in request.stream():
            data += part
            if len(data) > _MAX_PICTURE_BYTES:
                raise HTTPException(413, f"A picture may have {_MAX_PICTURE_BYTES >> 20} MiB.")
        return await run_in_threadpool(doing, lambda: editor.load_screenshot(data))

    @router.post("/edit")
    def edit(edit: Edit) -> EditorState:
        return doing(lambda: editor.edit(edit))

    @router.post("/save")
    def save() -> EditorState:
        return doing(editor.save)

    @router.post("/discard")
    def discard() -> EditorState:
        return doing(editor.discard)

    @router.post("/undo")
    def undo() -> EditorState:
        return doing(editor.undo)

    return router
