"""Turns a mistake in a user's algorithm into an error that names its cause and its line."""

import contextlib
import inspect
import sys
import traceback
from collections.abc import Iterator

from rollcast.shared.config.algorithms import is_path, title_of
from rollcast.shared.errors import RollcastError, UserError

_LIBRARIES = {"rollcast", "torch", "numpy", "pydantic", "uvloop", *sys.stdlib_module_names}


def mistake(culprit: object, problem: str) -> UserError:
    """`culprit` is the class at fault."""
    name = getattr(culprit, "__name__", culprit)
    return UserError(f"algo.name: {name} cannot be used: {problem}{_definition_of(culprit)}.")


@contextlib.contextmanager
def blamed(name: str) -> Iterator[None]:
    """Around calls of the algorithm with this `algo.name`. Only what its code raises is caught."""
    try:
        yield
    except Exception as error:
        if isinstance(error, RollcastError) or not (is_path(name) and line_of(error)):
            raise
        raised = f"{type(error).__name__}: {error}".rstrip(": .")
        raise UserError(f"algo.name: {title_of(name)}{line_of(error)} raised {raised}.") from error


def line_of(error: BaseException | None) -> str:
    """The last line of the user's own code that it passed through, in brackets, if any."""
    lines = [
        f" ({frame.f_code.co_filename}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__ if error else None)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES
    ]
    return lines[-1] if lines else ""


def _definition_of(culprit: object) -> str:
    if inspect.isclass(culprit) or inspect.isfunction(culprit):
        with contextlib.suppress(OSError, TypeError):  # a notebook's classes have no source
            return f" ({inspect.getfile(culprit)}:{inspect.getsourcelines(culprit)[1]})"
    return ""
