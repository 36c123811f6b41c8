"""Names that one process on a host can hold at a time. The kernel frees them when it dies."""

import errno
import fcntl
import os
import socket
import sys
from pathlib import Path


def take(name: str) -> int | None:
    """A descriptor that holds the name until its last copy is closed, or None if it is taken."""
    try:
        return _bind(name) if sys.platform == "linux" else _lock(name)
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EWOULDBLOCK):
            return None
        raise


def is_taken(name: str) -> bool:
    if (lock := take(name)) is not None:
        os.close(lock)
    return lock is None


def _bind(name: str) -> int:
    """Abstract addresses are shared just as ports are: across users and private /tmp folders."""
    with socket.socket(socket.AF_UNIX) as lock:  # it never listens, so nobody can connect
        lock.bind(f"\0rollcast-{name}")
        return lock.detach()


def _lock(name: str) -> int:
    file = os.open(Path("/tmp", f"rollcast-{name}.lock"), os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(file)
        raise
    return file
