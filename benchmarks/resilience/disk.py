"""A disk that keeps only what has been synced, for any Python process that is given `variables`.

A file's contents last from its own `fsync`, and a name from that of its folder.
"""

import contextlib
import json
import os
import shutil
import time
from pathlib import Path

_PLATTER = "ROLLCAST_BENCHMARK_PLATTER"


class Disk:
    def __init__(self, root: Path, scratch: Path) -> None:
        """All that is under `root` is on it. `scratch` is elsewhere on the same file system."""
        self._root, self._platter, self._hook = root, scratch / "platter", scratch / "hook"
        self._hook.mkdir()
        program = f"{Path(__file__).read_text()}\n_watch_syncs()\n"
        (self._hook / "sitecustomize.py").write_text(program)
        self._sync_all()

    @property
    def variables(self) -> dict[str, str]:
        paths = [str(self._hook), *filter(None, [os.environ.get("PYTHONPATH")])]
        return {_PLATTER: str(self._platter), "PYTHONPATH": os.pathsep.join(paths)}

    @property
    def slowest_sync(self) -> float:
        """In seconds, since the last cut."""
        with contextlib.suppress(FileNotFoundError):
            return max(map(float, (self._platter / "seconds").read_text().split()), default=0)
        return 0

    def cut(self, *, keeps_names: bool) -> None:
        """Call it once no process is left.

        With `keeps_names`, a journal has saved names and sizes, and what was not synced is zeros.
        """
        left = self._root.with_name("left")
        self._restore(self._root.stat().st_ino, self._root if keeps_names else None, left)
        shutil.rmtree(self._root)
        left.rename(self._root)
        self._sync_all()

    def _restore(self, inode: int, live: Path | None, folder: Path) -> None:
        folder.mkdir()
        entries = _entries(live) if live else json.loads(self._synced(inode) or "{}")
        for name, (own, is_folder) in entries.items():
            if is_folder:
                self._restore(own, live and live / name, folder / name)
                continue
            (folder / name).write_bytes(self._synced(own))
            if live:
                os.truncate(folder / name, (live / name).stat().st_size)

    def _synced(self, inode: int) -> bytes:
        path = self._platter / str(inode)
        return path.read_bytes() if path.exists() else b""

    def _sync_all(self) -> None:
        shutil.rmtree(self._platter, ignore_errors=True)
        self._platter.mkdir()
        for path in (self._root, *self._root.rglob("*")):
            _keep(self._platter, path.stat().st_ino, _contents(self._platter, path))


def _entries(folder: Path) -> dict[str, tuple[int, bool]]:
    return {entry.name: (entry.inode(), entry.is_dir()) for entry in os.scandir(folder)}


def _contents(platter: Path, path: Path) -> bytes:
    """A link to each file keeps its inode's number from being given to another."""
    entries = _entries(path) if path.is_dir() else {"": (path.stat().st_ino, False)}
    for name, (inode, is_folder) in entries.items():
        with contextlib.suppress(OSError):  # it has one already, or has just been deleted
            if not is_folder:
                os.link((path / name).resolve(), platter / f"{inode}.link")
    return json.dumps(entries).encode() if path.is_dir() else path.read_bytes()


def _keep(platter: Path, inode: int, contents: bytes) -> None:
    draft = platter / f"draft-{os.getpid()}-{time.monotonic_ns()}"
    draft.write_bytes(contents)
    draft.replace(platter / str(inode))


def _watch_syncs() -> None:
    import threading

    platter, really_sync, one_at_a_time = Path(os.environ[_PLATTER]), os.fsync, threading.Lock()

    def sync(descriptor: int) -> None:
        started = time.monotonic()
        with one_at_a_time:
            contents = _contents(platter, Path(f"/proc/self/fd/{descriptor}"))
            really_sync(descriptor)
            _keep(platter, os.fstat(descriptor).st_ino, contents)
        with (platter / "seconds").open("a") as file:
            print(time.monotonic() - started, file=file)

    os.fsync = sync
