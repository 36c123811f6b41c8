"""The WebSocket server that tabs connect to. What one tab does wrong costs only that tab."""

import asyncio
import contextlib
import errno
import hmac
import itertools
import json
import logging
from collections.abc import AsyncIterator
from http import HTTPStatus
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from websockets import CloseCode, ConnectionClosed, Request, Response
from websockets.asyncio.server import Server, ServerConnection, serve

from rollcast.emulators.browser import spaces
from rollcast.emulators.browser.fields import BadReply
from rollcast.emulators.browser.pool import TabPool
from rollcast.emulators.browser.tab import Tab
from rollcast.shared.config.browser import BrowserSettings, is_loopback
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.errors import UserError
from rollcast.shared.records import printable
from rollcast.shared.telemetry.logs import Throttle

log = logging.getLogger(__name__)

EXAMPLE = Path(__file__).with_name("example.html")

_RETRY_SECONDS = 1.0
_CLOSING_SECONDS = 0.5
_READ_BEYOND_LIMIT = 4 << 20  # bytes, so that the tab can be told which field is too large
_MAX_REASON = 120  # bytes, in a close frame
_QUIET = logging.Logger("websockets", logging.CRITICAL)  # it logs a traceback for each port scan


@contextlib.asynccontextmanager
async def serving(config: Config, seed: int, *, waits_for_port: bool) -> AsyncIterator[TabPool]:
    pool = TabPool(config, config.browser.tabs, seed)
    server = await Bridge(config.browser, pool).listen(waits_for_port)
    try:
        yield pool
    finally:
        server.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(server.wait_closed(), 2 * _CLOSING_SECONDS)


class Bridge:
    def __init__(self, settings: BrowserSettings, pool: TabPool) -> None:
        self._settings, self._pool = settings, pool
        self._max_bytes = spaces.max_reply_bytes(settings)
        self._numbers = itertools.count(1)
        self._refusals = Throttle(log)

    async def listen(self, waits_for_port: bool) -> Server:
        host, port, waiting = self._settings.host, self._settings.port, Throttle(log, 60.0)
        while True:
            try:
                return await serve(
                    self._serve_tab,
                    host,
                    port,
                    process_request=self._check_request,
                    compression=None,
                    max_size=_READ_BEYOND_LIMIT + self._max_bytes,
                    max_queue=2,
                    close_timeout=_CLOSING_SECONDS,
                    logger=_QUIET,
                )
            except OSError as error:
                problem = f"Cannot listen for tabs on {host}:{port}: {error.strerror}."
                if not (waits_for_port and error.errno == errno.EADDRINUSE):
                    raise UserError(f"{problem} Change browser.host or browser.port.") from None
            waiting.warn(f"{problem} One actor serves every tab; this one waits for the port.")
            await asyncio.sleep(_RETRY_SECONDS)

    def _check_request(self, socket: ServerConnection, request: Request) -> Response | None:
        if "Upgrade" not in request.headers:
            path = request.path.partition("?")[0]
            if path == "/refusal":  # a script is never told why its socket was refused
                return socket.respond(HTTPStatus.OK, self._refusal(request) or "")
            if path != "/example":
                return socket.respond(HTTPStatus.NOT_FOUND, "Connect by WebSocket, or see /example")
            page = socket.respond(HTTPStatus.OK, EXAMPLE.read_text(encoding="utf-8"))
            del page.headers["Content-Type"]
            page.headers["Content-Type"] = "text/html; charset=utf-8"
            return page
        if refusal := self._refusal(request):
            self._refusals.warn(f"Refused a tab: {refusal}")
            return socket.respond(HTTPStatus.FORBIDDEN, refusal)
        return None

    def _refusal(self, request: Request) -> str | None:
        """Any site that is open in a browser can reach loopback, but cannot forge its Origin."""
        settings = self._settings
        listed = [origin.strip().rstrip("/").lower() for origin in settings.origins]
        if settings.token:  # the example page, by any name for this host
            listed += [f"http://{host.lower()}" for host in request.headers.get_all("Host")]
        for origin in request.headers.get_all("Origin"):
            if origin.lower() not in listed and not _is_local(origin):
                return (
                    f"its page is from {printable(origin, 100)}, which is not in browser.origins."
                )
        [token, *_] = parse_qs(request.path.partition("?")[2]).get("token", [""])
        if settings.token and not hmac.compare_digest(token.encode(), settings.token.encode()):
            return "its address lacks ?token= with browser.token."
        return None

    async def _serve_tab(self, socket: ServerConnection) -> None:
        number, tab = next(self._numbers), Tab(socket, self._settings)
        self._pool.tabs += 1
        log.info("Tab %d has connected.", number)
        try:
            if self._pool.tabs > self._settings.tabs:
                raise BadReply(f"{self._settings.tabs} tabs are connected already (browser.tabs)")
            while True:
                await self._pool.host(tab)
        except (BadReply, SpaceMismatch) as error:
            await _dismiss(socket, number, str(error))
        except ConnectionClosed as closed:
            if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG:
                log.warning(
                    "Tab %d is dismissed: its reply is over the %d bytes that browser.observation "
                    "and browser.agents allow for.",
                    *(number, self._max_bytes),
                )
            log.info("Tab %d has closed.", number)
        finally:
            self._pool.tabs -= 1


async def _dismiss(socket: ServerConnection, number: int, why: str) -> None:
    why = printable(why, 1000).removesuffix(".")
    log.warning("Tab %d is dismissed: %s.", number, why)
    with contextlib.suppress(ConnectionClosed, TimeoutError):
        async with asyncio.timeout(_CLOSING_SECONDS):
            await socket.send(json.dumps({"type": "error", "message": why}))
    reason = why.encode()[:_MAX_REASON].decode(errors="ignore")
    await socket.close(CloseCode.POLICY_VIOLATION, reason)


def _is_local(origin: str) -> bool:
    try:
        parts = urlsplit(origin)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and is_loopback(parts.hostname or "")
