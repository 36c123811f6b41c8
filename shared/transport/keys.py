"""CURVE keys: one pair for the broker, and one for each kind of peer."""

import filecmp
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import zmq
import zmq.auth

from rollcast.shared.errors import UserError

Holder = Literal["broker", "actor", "learner", "operator"]
PEERS: tuple[Holder, ...] = ("operator", "learner", "actor")  # the most trusted first


@dataclass(frozen=True)
class ClientKeys:
    broker: bytes
    public: bytes
    secret: bytes


@dataclass(frozen=True)
class BrokerKeys:
    folder: Path
    secret: bytes
    peers: dict[bytes, Holder]


def generate(folder: Path, *, keep: bool = False) -> None:
    """Write a pair for each holder, and for each peer a folder with just the files that it needs.

    Only their owner can read them. With `keep`, the pairs that are there stay as they are.
    """
    if not keep and any(folder.glob("*.key*")):
        raise UserError(f"{folder} already holds keys. Choose another folder, or delete them.")
    mask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for holder in ("broker", *PEERS):
            if not any(path.stat().st_size for path in folder.glob(f"{holder}.key*")):
                zmq.auth.create_certificates(folder, holder)
        for peer in PEERS:
            (folder / peer).mkdir(exist_ok=True)
            for name in needed_by(peer):
                original, copy = folder / name, folder / peer / name
                # A broker's host need not have its peers' secrets, and a copy may be in use.
                if original.exists() and not (copy.exists() and filecmp.cmp(original, copy, False)):
                    shutil.copyfile(original, copy)
    except OSError as error:
        raise UserError(f"Cannot write keys in {folder}: {error.strerror}.") from None
    finally:
        os.umask(mask)


def needed_by(peer: Holder) -> tuple[str, str]:
    return "broker.key", f"{peer}.key_secret"


def for_client(folder: Path | None, *holders: Holder) -> ClientKeys | None:
    """The keys of the first of `holders` whose secret is in `folder`."""
    if folder is None:
        return None
    paths = [folder / f"{holder}.key_secret" for holder in holders]
    public, secret = _pair(next(filter(Path.exists, paths), paths[0]))
    return ClientKeys(_load(folder / "broker.key")[0], public, secret)


def for_broker(folder: Path | None) -> BrokerKeys | None:
    if folder is None:
        return None
    secret = _pair(folder / "broker.key_secret")[1]
    peers = {_load(folder / f"{peer}.key")[0]: peer for peer in PEERS}
    return BrokerKeys(folder.absolute(), secret, peers)


def _pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _load(path)
    if secret is None or zmq.curve_public(secret) != public:
        raise UserError(f"{path} does not hold a pair of keys. Copy it again.")
    return public, secret


def _load(path: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = zmq.auth.load_certificate(path)
        for key in filter(None, (public, secret)):
            zmq.curve_public(key)  # raises unless it is a well-formed key
    except (OSError, ValueError, IndexError, zmq.ZMQError):
        raise UserError(
            f"Cannot read a key from {path}. Make keys with `rollcast keygen DIR`, "
            "and copy that file here."
        ) from None
    return public, secret
