"""Lets in only the dashboard's own page and programs, and only with the token if there is one."""

import hashlib
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rollcast.access import is_loopback

_COOKIE_SECONDS = 365 * 24 * 3600
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; "
        "base-uri 'none'; form-action 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Authentication:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        # Ports share cookies, so each dashboard on a host needs a name of its own.
        self._cookie = f"rollcast-{hashlib.sha256((token or '').encode()).hexdigest()[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._answer(HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            await send({"type": "websocket.close"})  # before it is accepted, that is a 403
        else:
            await (answer or self._app)(scope, receive, send_guarded)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """None lets the request through."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if origin is not None and origin.lower().partition("://")[2] != host:
            return _refusal(403, "Another site's page may not use this dashboard.")
        if not self._token:  # a site can have its own name resolve to loopback
            return None if _is_local(host) else _refusal(403, "Open it as 127.0.0.1 or localhost.")
        in_link = request.query_params.get("token")
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not any(map(self._is_token, (in_link, bearer, request.cookies.get(self._cookie)))):
            return _refusal(401, "Open the address that the dashboard printed, with its token.")
        if in_link and request.scope["path"] == "/":  # so that it leaves the address bar
            moved = RedirectResponse("./", 303)
            moved.set_cookie(self._cookie, self._token, _COOKIE_SECONDS, httponly=True)
            return moved
        return None

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self._token or "").encode())


def _is_local(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _refusal(code: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, code)
