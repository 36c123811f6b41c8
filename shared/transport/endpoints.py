"""Addresses: what users may type for one, and which ones stay on this machine."""

import hashlib
import ipaddress
import os
import re
import stat
import tempfile
from pathlib import Path

import zmq

from rollcast.shared.errors import UserError

_HOST_AND_PORT = re.compile(r"(?P<host>\[[0-9a-fA-F:.]+\]|[\w.-]+|\*):(?P<port>\d{1,5}|\*)")


def host_and_port(text: str) -> tuple[str, int] | None:
    """Split `HOST:PORT`. Port 0 stands for any free one."""
    found = _HOST_AND_PORT.fullmatch(text)
    if found is None or (port := int(found["port"].replace("*", "0"))) > 65535:
        return None
    return found["host"].strip("[]").replace("*", "0.0.0.0"), port


def is_one(text: str) -> bool:
    """Whether this is meant as an endpoint, where a run directory could stand too."""
    return "://" in text or host_and_port(text) is not None


def parse(text: str) -> str:
    """The ZeroMQ endpoint for `tcp://HOST:PORT`, `HOST:PORT` or `ipc://PATH`."""
    if text.startswith("ipc://") and (path := text.removeprefix("ipc://")):
        if path.startswith("@"):
            raise UserError(f"{text} would be open to every user. Give the socket a file's path.")
        path = str(Path(path).absolute())
        if len(os.fsencode(path)) > zmq.IPC_PATH_MAX_LEN:
            raise UserError(f"{text} is too long: an ipc path holds {zmq.IPC_PATH_MAX_LEN} bytes.")
        return f"ipc://{path}"
    if address := host_and_port(text.removeprefix("tcp://")):
        host, port = address
        host = "127.0.0.1" if host == "localhost" else host
        return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"
    raise UserError(f"{text!r} is not an endpoint. Write tcp://HOST:PORT or ipc://PATH.")


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach an endpoint that `parse` has returned."""
    if endpoint.startswith("ipc://"):
        return True
    host = endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def connectable(bound: str) -> str:
    """Where this machine reaches a socket that may be bound to every interface."""
    return bound.replace("tcp://0.0.0.0:", "tcp://127.0.0.1:").replace(
        "tcp://[::]:", "tcp://[::1]:"
    )


def private_to(run_dir: Path) -> str:
    """A run's default endpoint: a socket in a folder that only this user can enter.

    It is not in the run directory, whose path may be too long, and which must stay copyable.
    """
    temporary = tempfile.gettempdir()
    folder = Path(temporary if len(os.fsencode(temporary)) < 60 else "/tmp")
    folder /= f"rollcast-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise UserError(f"{folder} is not private to you. Remove it, or choose a --bind address.")
    return f"ipc://{folder}/{hashlib.sha256(bytes(run_dir.resolve())).hexdigest()[:16]}"
