"""Tells a flipped bit from a change that somebody meant, and reports damage."""

import contextlib
import functools
import logging
import shlex
from collections.abc import Iterator
from pathlib import Path

from rollcast.shared.errors import UserError

log = logging.getLogger(__name__)


def is_one_bit_off(found: bytes, expected: bytes) -> bool:
    difference = int.from_bytes(found) ^ int.from_bytes(expected)
    return len(found) == len(expected) and difference.bit_count() == 1


def is_flipped_version(text: str, newest: int) -> bool:
    """Whether one flipped bit makes this of a version that is known, written in digits."""
    return any(is_one_bit_off(text.encode(), b"%d" % known) for known in range(1, newest + 1))


@functools.lru_cache(maxsize=256)
def warn(message: str) -> None:
    """Only once, since one command may read a file several times."""
    log.warning("%s", message)


def command(*words: str | Path) -> str:
    """As advice, to be pasted into a shell."""
    return f"`{shlex.join(map(str, words))}`"


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Names what the system does not let us read. A missing file is the caller's to explain."""
    try:
        yield
    except FileNotFoundError:
        raise
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
