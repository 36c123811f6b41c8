"""A virtual device's adb daemon, and the process that runs one."""

import asyncio
import signal
import sys

from rollcast.emulators.android.virtual import shell
from rollcast.emulators.android.virtual.faults import Faults
from rollcast.emulators.android.virtual.options import Options
from rollcast.emulators.android.virtual.phone import Phone
from rollcast.emulators.android.virtual.scrcpy_server import ScrcpyServer
from rollcast.emulators.android.virtual.screen_programs import ScreenPrograms
from rollcast.emulators.android.virtual.system_programs import SystemPrograms
from rollcast.emulators.android.virtual.terminal import Terminal
from rollcast.emulators.android.virtual.transport import Service, Transport
from rollcast.shared.process.lifecycle import exit_now, run_loop
from rollcast.shared.process.signals import STOP_SIGNALS

HOST = "127.0.0.1"


class Daemon:
    def __init__(self, phone: Phone) -> None:
        self._port = phone.options.port
        self._connections: set[asyncio.StreamWriter] = set()
        self._scrcpy = ScrcpyServer(phone)
        self._faults = Faults(phone, self._drop, self._scrcpy)
        self._programs = {
            **SystemPrograms(phone).table(),
            **ScreenPrograms(phone).table(),
            "app_process": self._scrcpy.run,
            "fault": self._faults.run,
        }

    async def listen(self) -> str:
        """Returns its serial."""
        self._server = await asyncio.start_server(self._serve, HOST, self._port)
        return f"{HOST}:{self._server.sockets[0].getsockname()[1]}"

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(writer)
        try:
            await Transport(reader, writer, self._service, self._faults.delay).serve()
        finally:
            self._connections.remove(writer)

    def _service(self, name: str) -> Service | None:
        head, _, rest = name.partition(":")
        kind, *options = head.split(",")
        if kind in ("shell", "exec"):
            return lambda socket: shell.serve(
                self._programs, rest, Terminal(socket, is_framed="v2" in options)
            )
        return self._scrcpy.accept(rest) if kind == "localabstract" else None

    def _drop(self) -> None:
        for writer in self._connections:
            writer.transport.abort()


async def _main(options: Options) -> None:
    """Print the serial, or why there is none, and serve until the input ends."""
    try:
        print(await Daemon(Phone(options)).listen(), flush=True)
    except OSError as error:
        print(f"cannot listen on port {options.port}: {error.strerror}")
        exit_now(1)
    await asyncio.to_thread(sys.stdin.read)
    exit_now(0)


if __name__ == "__main__":
    for number in STOP_SIGNALS:  # the parent decides when this process is done
        signal.signal(number, signal.SIG_IGN)
    run_loop(_main(Options.model_validate_json(sys.argv[1])))
