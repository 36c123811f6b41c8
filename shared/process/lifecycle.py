"""How a role's process starts, stops, and keeps slow work away from its heartbeats."""

import asyncio
import contextlib
import ctypes
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, NoReturn, TypeVar

import uvloop

from rollcast.shared.errors import RollcastError
from rollcast.shared.process import variables
from rollcast.shared.process.signals import END_SIGNALS, heeded
from rollcast.shared.telemetry.logs import log_to_stderr

log = logging.getLogger(__name__)

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1

# Set by a second Ctrl-C. Environments then get less time to close.
hurried = threading.Event()


def run_loop(program: Coroutine[Any, Any, T]) -> T:
    """SIGTERM and its like cancel it as Ctrl-C does, and end the process once it has cleared up."""
    heard: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [each for each in END_SIGNALS if is_main and signal.getsignal(each) == signal.SIG_DFL]

    async def main() -> T:
        task = asyncio.current_task()
        assert task

        def cancel(number: int, _: object) -> None:
            heard.append(number)
            signal.signal(number, signal.SIG_DFL)  # a second is not waited out
            task.get_loop().call_soon_threadsafe(task.cancel)

        for number in fatal:
            signal.signal(number, cancel)
        return await program

    try:
        return uvloop.run(main())
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if heard:
            signal.raise_signal(heard[0])


def run_role(role: Callable[[asyncio.Event], Awaitable[None]]) -> NoReturn:
    """Run `role`, whose argument is set by a signal to stop, and end the process after it."""

    async def main() -> NoReturn:
        stop = asyncio.Event()
        loop = asyncio.get_running_loop()
        for number in heeded(END_SIGNALS):
            loop.add_signal_handler(number, stop.set)
        loop.add_signal_handler(signal.SIGINT, lambda: (hurried if stop.is_set() else stop).set())
        try:
            await role(stop)
        except RollcastError as error:
            log.error("%s", error)
            exit_now(error.exit_code)
        except Exception:
            log.exception("This role has crashed.")
            exit_now(1)
        exit_now(0)

    log_to_stderr()
    run_loop(main())


def exit_now(code: int) -> NoReturn:
    """Exit without waiting for threads, one of which may be stuck in a gradient step."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)


def child_environment() -> dict[str, str]:
    """For a Python child that can import all that this process can, a script's neighbours too."""
    inherited = {name: value for name, value in os.environ.items() if name not in variables.ALL}
    return inherited | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def describe_exit(code: int) -> str:
    """How a process ended, from a return code that is negative for a signal."""
    if code >= 0:
        return f"exited with code {code}"
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    return f"was killed by {name} ({signal.strsignal(-code)})"


def die_with_parent(number: signal.Signals) -> None:
    """Have Linux send this process a signal when its parent is gone, however that happens."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(number))


async def uncancellable(task: asyncio.Task[T]) -> T:
    """Wait for it to the end. If the waiter is cancelled meanwhile, that is raised afterwards."""
    cancellation = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation
    return task.result()


async def first_of(*work: Awaitable[object]) -> None:
    """Wait until one is done, cancel the rest, and raise what that one raised."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
