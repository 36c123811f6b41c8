"""Names a user's class by a path, which a config can store and other processes can import."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rollcast.shared.code import user_code
from rollcast.shared.errors import UserError

# Classes that no import would find, such as a notebook's. Only this process can use them.
_held: dict[str, type] = {}


def path_of(cls: type) -> str:
    module = sys.modules.get(cls.__module__)
    file = getattr(module, "__file__", None) or ""
    if not (file.endswith(".py") and getattr(module, cls.__name__, None) is cls):
        _held[path := f"__main__:{cls.__name__}"] = cls
        return path
    is_in_a_package = "." in cls.__module__ or Path(file).name == "__init__.py"
    return f"{cls.__module__ if is_in_a_package else Path(file).absolute()}:{cls.__name__}"


def is_importable(path: str) -> bool:
    """By another process."""
    return not path.startswith("__main__:")


def find(path: str, key: str) -> Callable[..., Any]:
    """`key` is the setting that named it, for messages."""
    if path in _held:
        return _held[path]
    if not (is_importable(path) or hasattr(sys.modules["__main__"], path.partition(":")[2])):
        raise out_of_reach(path, key)
    return user_code.find(path, key)


def out_of_reach(path: str, key: str) -> UserError:
    return UserError(
        f"{key}: {path} is defined in a notebook or a function, where other processes cannot "
        "import it. Use it there, with in_process=True, or move it to the top of a file."
    )
