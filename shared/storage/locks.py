"""Locks on files. The kernel lets go of one when its holder dies, so it is never stale."""

import fcntl
import time
from typing import TextIO

_TIMEOUT_SECONDS = 0.5  # seconds, since `is_held` takes a lock for an instant


def take(file: TextIO) -> bool:
    """Hold it until the file is closed, unless another process does. OSError without flock."""
    give_up = time.monotonic() + _TIMEOUT_SECONDS
    while not _try(file, fcntl.LOCK_EX):
        if time.monotonic() > give_up:
            return False
        time.sleep(0.02)
    return True


def is_held(file: TextIO) -> bool:
    try:
        return not _try(file, fcntl.LOCK_SH)
    except OSError:  # where there are no locks, nobody holds one
        return False


def _try(file: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
