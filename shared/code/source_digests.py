"""Digests of users' Python source, in which comments, docstrings and layout do not count."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from pathlib import Path

# Their ids have versions of their own, and an upgrade must not stop a run.
_LIBRARIES = ("rollcast", "gymnasium", "pettingzoo")
_MAIN_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


def digest(text: str | bytes) -> str:
    return hashlib.sha256(text.encode() if isinstance(text, str) else text).hexdigest()[:16]


def of_file(path: Path) -> str:
    """Of a script, with the modules beside it that it imports. Nothing is run."""
    found = of_modules({"": path}, [str(path.parent)])
    return digest(repr(sorted(found.items())))


def of_loaded(names: Iterable[str], package: str = "") -> dict[str, str]:
    """Of those that are local or in `package`, and of what they may yet import."""
    files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in names}
    paths = {name: Path(file) for name, file in files.items() if file}
    own = {name: path for name, path in paths.items() if _is_own(name, path, [package])}
    return of_modules(own, sys.path)


def of_modules(modules: dict[str, Path], search: Sequence[str]) -> dict[str, str]:
    """By name, with every local module that they import, even inside a function."""
    digests: dict[str, str] = {}
    pending, seen = list(modules.items()), set(modules)
    while pending:
        name, path = pending.pop()
        if not path.is_file():  # a module may make up its file, or be in an archive
            continue
        if path.name.endswith(tuple(EXTENSION_SUFFIXES)):  # whose names tell platforms apart
            digests[path.name] = digest(path.read_bytes())
            continue
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError, RecursionError):  # an import will say why
            continue
        nodes = list(_walk(tree))
        digests[name] = digest(repr([_token(node) for node in nodes]))
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        for imported in {each for node in nodes for each in _imports(node, package)} - seen:
            seen.add(imported)
            if (file := _locate(imported, search)) and _is_own(imported, file):
                pending.append((imported, file))
    return digests


def _is_own(name: str, path: Path, packages: Collection[str] = ()) -> bool:
    top = name.partition(".")[0]
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib"))
    return top not in _LIBRARIES and (top in packages or not (is_installed or is_standard))


def _walk(tree: ast.AST) -> Iterator[object]:
    """What runs on import or later. Empty fields are left out, since Python versions add some."""
    pending: list[object] = [tree]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.AST) and not isinstance(node, ast.Constant):
            for field, value in ast.iter_fields(node):
                values = value if isinstance(value, list) else [] if value is None else [value]
                if kept := [each for each in values if not _is_inert(each, node)]:
                    pending += [*kept, (field, len(kept))]


def _is_inert(node: object, parent: ast.AST) -> bool:
    if isinstance(parent, ast.JoinedStr):  # one Python version pads these with empty text
        return isinstance(node, ast.Constant) and not node.value
    if isinstance(node, ast.If):
        return not node.orelse and ast.unparse(node.test) in _MAIN_GUARDS
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _token(node: object) -> object:
    if isinstance(node, ast.Constant):
        return [node.value]
    return type(node).__name__ if isinstance(node, ast.AST) else node


def _imports(node: object, package: str) -> Iterator[str]:
    """Each name that might be a module, with its packages."""
    names: list[list[str]] = []
    if isinstance(node, ast.Import):
        names = [alias.name.split(".") for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        above = package.split(".")[: 1 - node.level or None] if node.level else []
        base = [*above, *(node.module or "").split(".")]
        names = [[*filter(None, base), alias.name] for alias in node.names]
    elif isinstance(node, ast.Call) and _is_import(node.func):
        named = [each.value for each in node.args[:1] if isinstance(each, ast.Constant)]
        names = [str(name).split(".") for name in named if str(name)[:1].isidentifier()]
    for parts in names:
        yield from (".".join(parts[: end + 1]) for end in range(len(parts)))


def _is_import(function: ast.expr) -> bool:
    return getattr(function, "attr", getattr(function, "id", "")) in ("import_module", "__import__")


def _locate(name: str, search: Sequence[str]) -> Path | None:
    """Unlike importlib.util.find_spec, this imports none of its packages."""
    *packages, last = name.split(".")
    spec = PathFinder.find_spec(last, [str(Path(folder, *packages)) for folder in search])
    return Path(spec.origin) if spec and spec.origin else None
