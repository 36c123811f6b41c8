"""Serves virtual devices until it is told to stop."""

import contextlib
import signal
import sys
import time

from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.virtual.options import Options
from rollcast.emulators.android.virtual.process import VirtualDevice
from rollcast.shared import seeds
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.process.lifecycle import describe_exit
from rollcast.shared.process.signals import STOP_SIGNALS, heeded

_MAX_PORT = 65_535


def serve(count: int, first: Options) -> None:
    """Each device has the port after the one before, unless the first is 0."""
    if first.port + count - 1 > _MAX_PORT:
        raise UserError(f"--port leaves no room for {count} devices below {_MAX_PORT + 1}.")
    for stop in heeded(STOP_SIGNALS):
        signal.signal(stop, lambda *_: sys.exit(0))
    with contextlib.ExitStack() as running:
        devices = []
        for number in range(count):
            own = {
                "port": first.port and first.port + number,
                "seed": seeds.derive(first.seed, number),
            }
            devices.append(VirtualDevice(first.model_copy(update=own)))
            running.callback(devices[-1].close)
        try:
            serials = [device.serial() for device in devices]
        except DeviceError as error:
            raise UserError(f"{str(error).capitalize()}. Choose another --port.") from None
        print(*serials, sep="\n", flush=True)
        print(
            f"Try `rollcast android doctor hillclimb --serial {serials[0]}`. Ctrl-C ends them.",
            file=sys.stderr,
        )
        while True:
            time.sleep(1)
            for serial, device in zip(serials, devices, strict=True):
                if (code := device.process.poll()) is not None:
                    raise RunFailed(f"{serial} {describe_exit(code)}.")
