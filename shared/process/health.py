"""Tells whatever started this process how it is doing: systemd, or a container's health check."""

import asyncio
import contextlib
import os
import socket
import time
from pathlib import Path

from rollcast.shared.process import variables
from rollcast.shared.records import printable

_SIGN_SECONDS = 1.0


class Service:
    """With neither variable set, it does nothing."""

    def __init__(self) -> None:
        self._socket = os.environ.get(variables.NOTIFY_SOCKET)
        self._file = os.environ.get(variables.HEALTH_FILE)
        self._touch_due = 0.0

    async def run(self) -> None:
        """Say that this process is ready, and feed the watchdog for as long as its loop turns."""
        self._notify("READY=1")
        while True:
            self._notify("WATCHDOG=1")
            await asyncio.sleep(_SIGN_SECONDS)

    def describe(self, text: str) -> None:
        """For `systemctl status`."""
        self._notify(f"STATUS={printable(text, 200)}")

    def in_the_run(self) -> None:
        """The health file stays fresh only while this is called."""
        if self._file and (now := time.monotonic()) >= self._touch_due:
            self._touch_due = now + _SIGN_SECONDS
            with contextlib.suppress(OSError):
                Path(self._file).touch()

    def _notify(self, message: str) -> None:
        """One datagram, as sd_notify(3) describes. `@` stands for the abstract namespace."""
        if self._socket:
            address = f"\0{self._socket[1:]}" if self._socket[0] == "@" else self._socket
            with (
                contextlib.suppress(OSError),
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as to,
            ):
                to.sendto(message.encode(), socket.MSG_DONTWAIT, address)
