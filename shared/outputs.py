"""Writing a file that the user has named."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NoReturn

from rollcast.shared.errors import UserError


@contextlib.contextmanager
def replacing(path: Path, flag: str) -> Iterator[Path]:
    """A draft that takes the place of `path` once it is whole. A bad path is refused at once."""
    draft = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        if path.is_dir():
            raise UserError(f"{flag}: {path} is a folder. Name a file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        yield draft
        draft.replace(path)
    except OSError as error:
        raise UserError(f"{flag}: cannot write {path}: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def add_file(paths: Iterable[Path], data: bytes, flag: str) -> None:
    """Under the first of those names that is free, though other processes may be adding too."""
    for path in paths:
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        except OSError as error:
            raise UserError(f"{flag}: cannot write {path}: {error.strerror}.") from None
        try:
            with replacing(path, flag) as draft:
                draft.write_bytes(data)
        except BaseException:
            path.unlink()
            raise
        return


def refuse_to_overwrite(path: Path, flag: str, what: str) -> NoReturn:
    raise UserError(f"{flag}: {path} is {what}, and would be overwritten. Name another file.")
