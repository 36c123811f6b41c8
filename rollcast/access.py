"""Where the dashboard listens, and whether that calls for a token."""

import os
import re
import secrets
import socket
from dataclasses import dataclass

from rollcast.shared.errors import UserError
from rollcast.shared.process import variables
from rollcast.shared.transport import endpoints

_TOKEN = re.compile(r"[\w.~-]{16,200}", re.ASCII)


def is_loopback(host: str) -> bool:
    return host.lower() == "localhost" or endpoints.is_local(f"tcp://{host}:0")


@dataclass(frozen=True)
class Access:
    host: str
    port: int
    token: str | None

    @classmethod
    def listen(cls, text: str, flag: str) -> tuple["Access", socket.socket]:
        """With a socket that is listening there."""
        if (address := endpoints.host_and_port(text)) is None:
            raise UserError(f"{flag} takes HOST:PORT, such as 127.0.0.1:8090, not {text!r}.")
        host, token = address[0], os.environ.get(variables.DASHBOARD_TOKEN, "").strip() or None
        if token and not _TOKEN.fullmatch(token):
            raise UserError(
                f"${variables.DASHBOARD_TOKEN} should be 16 to 200 letters, digits, - _ . or ~."
            )
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server(address, family=family)
        except OSError as error:
            code = error.errno or 0
            why = os.strerror(code) if code > 0 else "there is no such host"
            raise UserError(f"{flag}: cannot listen on {text}: {why}. Choose another.") from None
        token = token or (None if is_loopback(host) else secrets.token_urlsafe(24))
        return cls(host, listener.getsockname()[1], token), listener

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        is_everywhere = self.host in ("0.0.0.0", "::")
        address = f"{socket.gethostname()}:{self.port}" if is_everywhere else self.address
        return f"http://{address}/" + (f"?token={self.token}" if self.token else "")
