"""A small file that a run cannot do without, with a copy to check it by and to restore it from."""

import contextlib
import gzip
import zlib
from pathlib import Path

from rollcast.shared.errors import UserError
from rollcast.shared.storage import damage
from rollcast.shared.storage.files import set_aside, write_atomically


class CheckedFile:
    """The copy is gzip, which has a checksum, and which anybody can unpack.

    A file that differs from its copy by one bit is taken for damaged. One that differs by more, and
    still parses, is taken for a user's edit.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.copy = path.with_name(f"{path.name}.gz")

    def read(self) -> bytes:
        written = self.as_written()
        try:
            with damage.reading(self.path):
                data = self.path.read_bytes()
        except FileNotFoundError:
            raise self.refusal("is missing") from None
        if written and damage.is_one_bit_off(data, written):
            raise UserError(
                f"{self.refusal(f'is damaged: one bit has changed in {_place(data, written)}')} "
                f"If that is your own edit, keep it with {damage.command('rm', self.copy)}."
            )
        return data

    def as_written(self) -> bytes | None:
        """None if the copy is damaged, or if an earlier release made none."""
        with (
            contextlib.suppress(FileNotFoundError),
            damage.reading(self.copy),
            contextlib.suppress(gzip.BadGzipFile, EOFError, zlib.error),
        ):
            return gzip.decompress(self.copy.read_bytes()) or None
        return None

    def write(self, data: bytes, *, private: bool = False) -> None:
        if self.copy.exists() and self.as_written() is None:
            damage.warn(f"{self.copy} is damaged. It is kept as {set_aside(self.copy).name}.")
        self.copy.unlink(missing_ok=True)  # so that the new file never meets the old copy
        write_atomically(self.path, data, private=private)
        write_atomically(self.copy, gzip.compress(data, 1, mtime=0), private=private)

    def refusal(self, problem: str) -> UserError:
        if self.as_written():
            advice = f"Restore it from its copy with {damage.command('gunzip', '-kf', self.copy)}."
        else:
            advice = "Restore it from a backup, or start a new run with another --run-dir."
        return UserError(f"{self.path} {problem}. {advice}")


def _place(data: bytes, written: bytes) -> str:
    """The line and its key, but not its value, which may be a secret."""
    at = next(
        at for at, (found, meant) in enumerate(zip(data, written, strict=True)) if found != meant
    )
    number = written.count(b"\n", 0, at)
    key, colon, _ = written.split(b"\n")[number].partition(b'": ')
    return f"line {number + 1}" + (f', at {key.decode().strip()}"' if colon else "")
