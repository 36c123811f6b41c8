"""The page, its socket and the API."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, HTTPException, Request, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import Field, ValidationError

from rollcast.dashboard.history import History
from rollcast.dashboard.source import Away, DashboardSource, Summary
from rollcast.dashboard.viewers import Viewer, Viewers
from rollcast.shared.errors import RollcastError
from rollcast.shared.process.lifecycle import first_of
from rollcast.shared.protocol.previews import MAX_SUBSCRIPTIONS, EnvCommand, Subscription
from rollcast.shared.records import Record, first_problem, stored_as

_PAGE = Path(__file__).with_name("page")


class PageMessage(Record):
    """From the page. Sending subscriptions also asks for the next update."""

    subscriptions: Annotated[list[Subscription] | None, stored_as("wishes")] = Field(
        default=None, max_length=MAX_SUBSCRIPTIONS
    )
    command: Annotated[EnvCommand | None, stored_as("order")] = None


def app_for(source: DashboardSource, viewers: Viewers) -> FastAPI:
    app = FastAPI(openapi_url=None)  # whose pages would fetch scripts from elsewhere

    @app.exception_handler(RollcastError)
    def explain(_: Request, error: RollcastError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 503 if isinstance(error, Away) else 400)

    @app.get("/api/status")
    async def status() -> Summary:
        return await source.summary()

    @app.get("/api/history")
    async def history() -> History:
        return await source.history()

    async def control(command: Literal["pause", "resume"]) -> Summary:
        await source.control(command)
        viewers.refresh()
        return await source.summary()

    @app.post("/api/pause")
    async def pause() -> Summary:
        return await control("pause")

    @app.post("/api/resume")
    async def resume() -> Summary:
        return await control("resume")

    @app.post("/api/restart-env/{env:path}")
    async def restart_env(env: str) -> dict[str, str]:
        summary = await source.summary()
        if summary.broker == "away":
            raise Away(summary.trouble)
        if env not in summary.envs:
            raise HTTPException(404, f"There is no environment {env[:80]!r}. /api/status has them.")
        await source.send_command(EnvCommand(id=env, verb="restart_env"))
        return {"restarting": env}

    @app.websocket("/ws")
    async def socket(page: WebSocket) -> None:
        await page.accept()
        await Visit(page, source, viewers).run()

    return app


def add_page(app: FastAPI) -> None:
    """After every route, since it takes all other paths."""
    app.mount("/", StaticFiles(directory=_PAGE, html=True))


class Visit:
    def __init__(self, page: WebSocket, source: DashboardSource, viewers: Viewers) -> None:
        self._page, self._source, self._viewers = page, source, viewers
        self._viewer = Viewer()
        self._error: str | None = None

    async def run(self) -> None:
        self._viewers.hear(self._viewer, [])
        try:
            with contextlib.suppress(WebSocketDisconnect):
                await first_of(self._listen(), self._speak())
        finally:
            self._viewers.leave(self._viewer)
            await self._lift_fingers()

    async def _listen(self) -> None:
        while (message := await self._page.receive())["type"] == "websocket.receive":
            try:
                await self._take(PageMessage.model_validate_json(message.get("text") or b""))
            except ValidationError as error:
                self._error = first_problem(error)
                self._viewer.is_ready.set()
            except RollcastError as error:
                self._error = str(error)

    async def _take(self, message: PageMessage) -> None:
        if message.subscriptions is not None:
            self._viewers.hear(self._viewer, message.subscriptions)
        if (command := message.command) and (
            command.is_restart or self._viewer.has_taken(command.id)
        ):
            await self._source.send_command(command)

    async def _lift_fingers(self) -> None:
        """Release this page's touches, since another page may keep the device taken over."""
        with contextlib.suppress(RollcastError):
            for subscription in self._viewer.subscriptions:
                if subscription.is_taken:
                    await self._source.send_command(EnvCommand(id=subscription.id, verb="touch"))

    async def _speak(self) -> None:
        while True:
            update: dict[str, Any] = await self._viewers.update_for(self._viewer)
            update["error"], self._error = self._error, None
            await self._page.send_text(json.dumps(update))
