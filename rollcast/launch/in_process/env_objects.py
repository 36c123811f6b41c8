"""An environment that `train` is given as a Python object, and the `env.id` that stands for it."""

import ast
import functools
import runpy
import sys
import traceback
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rollcast.emulators import factories, suites
from rollcast.emulators.worlds import registry
from rollcast.launch.in_process.env_digests import EnvDigests, is_library
from rollcast.shared.code import classes, fingerprint
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.errors import UserError

# Bytecode compares only within one version of Python.
_OBJECT = f"{fingerprint.OWN_CODE} or arguments, in Python 3.{sys.version_info.minor}"
_MAIN_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


@dataclass(frozen=True)
class EnvObject:
    source: Any  # an environment, a class or function that makes one, or a registered id's spec
    name: str
    digests: EnvDigests
    path: str = ""  # by which other commands can make it

    @property
    def id(self) -> str:
        """It is in the default run directory's name, so two objects never share one."""
        return self.path or f"{factories.OBJECT_PREFIX}{self.digests.whole[:8]}:{self.name}"

    @property
    def is_importable(self) -> bool:
        """As it is here. A script's class may depend on what is done under the main guard."""
        return bool(self.path) and self.source.__module__ != "__main__"

    @property
    def is_instance(self) -> bool:
        return factories.is_env(self.source)

    def fingerprint(self) -> Fingerprint:
        """One with a path is known by its file, as it is when that path is given."""
        of_file = fingerprint.of_code(sys.modules[self.source.__module__], ()) if self.path else {}
        return of_file if self.is_importable else of_file | {_OBJECT: self.digests.settings}


def of(env: Any) -> EnvObject | None:
    """None for nothing, and for text that means the same in every process."""
    if env is None:
        return None
    if isinstance(env, str):
        return _registered_here(env)
    if factories.is_env(env):
        return EnvObject(env, type(getattr(env, "unwrapped", env)).__name__, EnvDigests(env))
    if not callable(env):
        raise UserError(
            f"env cannot be {env!r:.80}. Give an id, a path such as file.py:Class, an environment, "
            "or a class or function that makes one."
        )
    named = env.func if isinstance(env, functools.partial) else env
    name = getattr(named, "__name__", type(named).__name__).strip("<>")
    return EnvObject(env, name, EnvDigests(env), _path_of(env))


def _registered_here(env_id: str) -> EnvObject | None:
    spec = None if ":" in env_id or env_id in registry.WORLDS else factories.spec_of(env_id)
    if spec is None:
        return None
    suite = suites.of(spec.id)
    stock = (suite.specs if suite and suite.is_imported else _stock_specs()).get(spec.id)
    if stock and _comparable(spec) == _comparable(stock):
        return None
    # Another name, so that a run of the stock environment is never continued on this one.
    return EnvObject(spec, f"own-{spec.id}" if stock else spec.id, EnvDigests(spec))


@functools.cache
def _stock_specs() -> dict[str, EnvSpec]:
    """The ids that a new process has. Gymnasium keeps no copy, so they are registered afresh."""

    def register() -> None:
        runpy.run_path(gymnasium.envs.__file__)
        registry.register()

    return suites.registered_by(register)


def _comparable(spec: EnvSpec) -> object:
    """Shimmy's entry points are partials of functions that it defines at each registration."""
    if not isinstance(made := spec.entry_point, functools.partial):
        return spec
    code = getattr(made.func, "__code__", made.func)
    return replace(spec, entry_point=None), code, made.args, made.keywords


def _path_of(factory: Any) -> str:
    if not hasattr(factory, "__qualname__"):  # a partial, or some other callable object
        return ""
    path = classes.path_of(factory)
    if not classes.is_importable(path):
        return ""
    if is_library(factory.__module__):
        return f"{factory.__module__}:{factory.__name__}"
    return path if factory.__module__ != "__main__" or _is_safe_to_import(factory.__name__) else ""


def _is_safe_to_import(name: str) -> bool:
    """Whether importing the running script would define that name, and not start this run again."""
    script = sys.modules["__main__"]
    lines = [
        line
        for frame, line in traceback.walk_stack(None)
        if frame.f_globals is vars(script) and frame.f_code.co_name == "<module>"
    ]
    is_defined = is_guarded = False
    for node in ast.parse(Path(str(script.__file__)).read_bytes()).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            is_defined |= node.name == name
        elif isinstance(node, ast.If) and ast.unparse(node.test) in _MAIN_GUARDS:
            is_guarded |= any(node.lineno <= line <= (node.end_lineno or 0) for line in lines)
    return is_defined and is_guarded
