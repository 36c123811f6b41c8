"""The page's server: viser, for this machine alone."""

import asyncio
import contextlib
import io
import re
import time
from collections.abc import Iterator
from typing import Any

import viser
import websockets.asyncio.server

from rollcast.shared.errors import UserError

# Any site that is open in a browser can reach loopback, but cannot forge its Origin.
_ORIGINS = [None, re.compile(r"https?://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")]
_IDLE_SECONDS = 0.1


@contextlib.contextmanager
def _checking_origins() -> Iterator[None]:
    """viser has no option for that, so it is slipped into viser's call of websockets."""
    module: Any = websockets.asyncio.server
    serve, calls = module.serve, []

    def guarded(*arguments: Any, **options: Any) -> Any:
        calls.append(arguments)
        return serve(*arguments, **options, origins=_ORIGINS)

    module.serve = guarded
    try:
        yield
    finally:
        module.serve = serve
    if not calls:
        raise UserError(f"viser {viser.__version__} cannot be closed to other sites. Install 1.1.")


class Page(viser.ViserServer):
    def __init__(self, port: int, title: str) -> None:
        """It takes the first free port from `port` on."""
        with _checking_origins(), contextlib.redirect_stdout(io.StringIO()):
            super().__init__("127.0.0.1", port, label=title, verbose=False)
        self.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()

    def request_share_url(self, *_: Any, **__: Any) -> None:
        """A client can ask for viser's public tunnel even with no button for it."""

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.get_port()}"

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
