"""The failures that rollcast reports as a message rather than a traceback."""

import contextlib
import os
from collections.abc import Iterator

from rollcast.shared.process import variables
from rollcast.shared.telemetry.terminal import escape_controls


class RollcastError(Exception):
    """A failure whose message says all that a user needs."""

    exit_code = 1

    def __str__(self) -> str:
        """It may quote users' text, and a Python caller may print it."""
        return escape_controls(super().__str__())


class UserError(RollcastError):
    """A mistake in a command, a config or an environment. The message names the fix."""

    exit_code = 2


class RunFailed(RollcastError):
    """The run cannot go on."""


class Malformed(RollcastError):
    """Bytes from the wire or the disk that are not what they claim to be."""


@contextlib.contextmanager
def extra(name: str, purpose: str) -> Iterator[None]:
    """Around imports of what only that extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        cure = f"in its folder, run `pip install '.[{name}]'`"
        if variables.EXTRAS in os.environ:
            cure = f"add it to {variables.EXTRAS}, and run `docker compose up --build`"
        raise UserError(
            f"{purpose} needs {error.name}. Install rollcast's `{name}` extra: {cure}."
        ) from None


def how_to_install(distribution: str) -> str:
    if variables.EXTRAS in os.environ:
        return f"Add {distribution} to ROLLCAST_PACKAGES, and run `docker compose up --build`."
    return f"Run `pip install {distribution}`."


def require_known_format(what: str, found: object, newest: int) -> None:
    """Refuse, by name, data that a later release wrote."""
    if type(found) is not int or found < 1:
        raise Malformed(f"{what} carries no format version")
    if found > newest:
        raise UserError(
            f"{what} has format version {found}, and this rollcast reads up to {newest}. "
            "Upgrade rollcast."
        )
