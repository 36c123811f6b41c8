"""The page's server: viser, for this machine alone, and for whoever has its token."""

import asyncio
import contextlib
import io
import time
from collections.abc import Iterator
from typing import Any

import viser
import websockets.asyncio.server
from websockets import Request
from websockets.asyncio.server import ServerConnection

from rollcast.access import Gate
from rollcast.shared.errors import UserError

_IDLE_SECONDS = 0.1

Point = tuple[float, float, float]


@contextlib.contextmanager
def _behind(gate: Gate) -> Iterator[None]:
    """viser has no option for that, so it is slipped into viser's call of websockets."""
    module: Any = websockets.asyncio.server
    serve, calls = module.serve, []

    def guarded(*arguments: Any, process_request: Any, **options: Any) -> Any:
        def check(connection: ServerConnection, request: Request) -> Any:
            path, _, query = request.path.partition("?")
            answer = gate.answer(
                path, query, lambda n: "; ".join(request.headers.get_all(n)) or None
            )
            if answer is None:
                return process_request(connection, request)
            response = connection.respond(answer.status, answer.detail)
            response.headers.update(answer.headers)
            return response

        calls.append(arguments)
        return serve(*arguments, process_request=check, **options)

    module.serve = guarded
    try:
        yield
    finally:
        module.serve = serve
    if not calls:
        raise UserError(
            f"viser {viser.__version__} cannot be made to ask for a token. Install 1.1."
        )


class Page(viser.ViserServer):
    def __init__(self, port: int, title: str) -> None:
        """It takes the first free port from `port` on."""
        self._gate = Gate()
        with _behind(self._gate), contextlib.redirect_stdout(io.StringIO()):
            super().__init__("127.0.0.1", port, label=title, verbose=False)
        self.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()

    def request_share_url(self, *_: Any, **__: Any) -> None:
        """A client can ask for viser's public tunnel even with no button for it."""

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.get_port()}/?token={self._gate.token}"

    def aim_camera(self, position: Point, look_at: Point) -> None:
        """For pages that are open, and those to come."""
        self.initial_camera.position, self.initial_camera.look_at = position, look_at
        for client in self.get_clients().values():
            client.camera.position, client.camera.look_at = position, look_at

    def clear(self) -> None:
        self.scene.reset()
        self.gui.reset()

    @contextlib.contextmanager
    def frame(self) -> Iterator[None]:
        """Changes that are sent together, and at once."""
        with self.atomic():
            yield
        self.flush()


class FrameRate:
    """Keeps a rate of frames. With nobody looking there are none, so training keeps the CPU."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._due = time.monotonic()

    async def next_frame(self, per_second: float) -> None:
        period = 1 / per_second
        self._due = max(self._due + period, time.monotonic() - period)
        await asyncio.sleep(max(0, self._due - time.monotonic()))
        while not self._page.get_clients():
            await asyncio.sleep(_IDLE_SECONDS)
