"""Writing a file so that a crash leaves the old one or the new one, and never a part."""

import contextlib
import itertools
import os
from pathlib import Path

OWNER_ONLY = 0o600


def write_atomically(
    path: Path, data: bytes, *, durable: bool = True, private: bool = False
) -> None:
    """With `durable`, that holds through a power cut as well. Only its owner reads `private`."""
    temporary = path.with_name(f".writing{path.suffix}.tmp")  # reused, so crashes leave no pile
    mode = OWNER_ONLY if private else 0o666
    try:
        temporary.unlink(missing_ok=True)  # one that a crash has left would keep its own mode
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError:
        temporary.unlink(missing_ok=True)
        raise
    if durable:
        sync(path.parent)


def make_folder(path: Path) -> None:
    """With any parents. Unless its name is on the disk, syncing what it holds saves nothing."""
    new = [each for each in (path.absolute(), *path.absolute().parents) if not each.exists()]
    path.mkdir(parents=True, exist_ok=True)
    for each in new:
        with contextlib.suppress(PermissionError):  # one may write in a folder and not read it
            sync(each.parent)


def set_aside(path: Path, replacement: bytes | None = None) -> Path:
    """Give a file a name under which nothing reads or deletes it, and return that."""
    names = (path.with_name(f"{path.name}.set-aside-{n}") for n in itertools.count(1))
    kept = next(name for name in names if not name.exists())
    if replacement is None:
        return path.rename(kept)
    draft = path.with_name(".replacement.tmp")
    write_atomically(draft, replacement)  # first, so that a full disk leaves the file in its place
    path.rename(kept)
    draft.rename(path)
    sync(path.parent)
    return kept


def sync(path: Path) -> None:
    """Wait until a file's contents, or a folder's entries, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
