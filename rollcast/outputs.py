"""Writing a file that the user has named."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rollcast.shared.errors import UserError


@contextlib.contextmanager
def replacing(path: Path, flag: str) -> Iterator[Path]:
    """A draft that takes the place of `path` once it is whole. A bad path is refused at once."""
    draft = path.parent / f".{path.name}.part"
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
