"""Who may use the dashboard or the view: its own page and programs, and only with its token."""

import os
import re
import secrets
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qs

from rollcast.shared.errors import UserError
from rollcast.shared.process import variables
from rollcast.shared.transport import endpoints

_TOKEN = re.compile(r"[\w.~-]{16,200}", re.ASCII)
_PORT = re.compile(r":(\d{1,5})$", re.ASCII)
_COOKIE_SECONDS = 30 * 24 * 3600


def _token() -> str:
    token = os.environ.get(variables.DASHBOARD_TOKEN, "").strip()
    if token and not _TOKEN.fullmatch(token):
        raise UserError(
            f"${variables.DASHBOARD_TOKEN} should be 16 to 200 letters, digits, - _ . or ~."
        )
    return token or secrets.token_urlsafe(24)


class Answer(NamedTuple):
    """To a request that is not let through."""

    status: HTTPStatus
    detail: str
    headers: Mapping[str, str] = {}


@dataclass(frozen=True)
class Gate:
    token: str = field(default_factory=_token)

    def answer(self, path: str, query: str, header: Callable[[str], str | None]) -> Answer | None:
        """None lets the request through."""
        # Any site that is open in a browser can reach loopback, but cannot forge its Origin.
        host, origin = (header("host") or "").lower(), header("origin")
        if origin is not None and origin.lower().partition("://")[2] != host:
            return Answer(HTTPStatus.FORBIDDEN, "Another site's page may not use this one.")
        in_link = parse_qs(query).get("token", [""])[0]
        bearer = (header("authorization") or "").removeprefix("Bearer ")
        # Ports share cookies. So each has a name of its own, and a new token replaces the last.
        name = f"rollcast-{port[1] if (port := _PORT.search(host)) else ''}"
        cookies = (each.strip() for each in (header("cookie") or "").split(";"))
        if not any(
            secrets.compare_digest(given.encode(errors="replace"), self.token.encode())
            for given in (in_link, bearer, *(each.removeprefix(f"{name}=") for each in cookies))
        ):
            detail = "Open the address that rollcast printed, with its token."
            return Answer(HTTPStatus.UNAUTHORIZED, detail)
        if in_link and path == "/" and not header("upgrade"):  # so that it leaves the address bar
            cookie = f"{name}={self.token}; Max-Age={_COOKIE_SECONDS}; HttpOnly; SameSite=Lax"
            return Answer(HTTPStatus.SEE_OTHER, "", {"Location": "./", "Set-Cookie": cookie})
        return None


@dataclass(frozen=True)
class Access:
    host: str
    port: int
    gate: Gate

    @classmethod
    def listen(cls, text: str, flag: str) -> tuple["Access", socket.socket]:
        """With a socket that is listening there."""
        if (address := endpoints.host_and_port(text)) is None:
            raise UserError(f"{flag} takes HOST:PORT, such as 127.0.0.1:8090, not {text!r}.")
        host, gate = address[0], Gate()
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server(address, family=family)
        except OSError as error:
            code = error.errno or 0
            why = os.strerror(code) if code > 0 else "there is no such host"
            raise UserError(f"{flag}: cannot listen on {text}: {why}. Choose another.") from None
        return cls(host, listener.getsockname()[1], gate), listener

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        is_everywhere = self.host in ("0.0.0.0", "::")
        address = f"{socket.gethostname()}:{self.port}" if is_everywhere else self.address
        return f"http://{address}/?token={self.gate.token}"
