"""Turns what a user asks for (a file or recipe, flags, overrides) into a config and a folder."""

import contextlib
import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rollcast import default_folder, own_algorithm, recipes
from rollcast.shared.android_profiles import files as games
from rollcast.shared.code import classes, user_code
from rollcast.shared.config import layers
from rollcast.shared.config.algorithms import STRUCTURE, is_path
from rollcast.shared.config.defaults import fitting
from rollcast.shared.config.files import PARSERS, read_table
from rollcast.shared.config.layers import Layer
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.transport import endpoints

Source = str | Path | Mapping[str, Any]

_CODE_KEY = re.compile(
    r"env\.id|algo\.name|calf\.(nominal|distance|goal)|(policies\.[^.]+\.)?algo\.encoder"
    r"|policies\.[^.]+\.player"
)
_PATH_KEYS = ("init.policy", "demos.path", "android.scrcpy_server")
_OF_THE_GAME = ("env.", "android.", "browser.", "policies.", "curriculum.", "calf.", "eval.stage")


@dataclass(frozen=True)
class Flags:
    env: str | None = None
    algo: str | type | None = None
    actors: int | str | None = None
    steps: int | str | None = None
    seed: int | str | None = None
    run_dir: str | Path | None = None
    init: str | Path | None = None
    demos: str | Path | None = None
    accept_env_change: bool = False
    in_process: bool = False

    @property
    def may_import(self) -> bool:
        """Whether this process may import a user's algorithm, and so torch."""
        return self.in_process or isinstance(self.algo, type)

    def layer(self) -> Layer:
        given = {
            "env.id": self.env,
            "algo.name": classes.path_of(self.algo) if isinstance(self.algo, type) else self.algo,
            "actors.count": self.actors,
            "steps": self.steps,
            "seed": self.seed,
            "init.policy": self.init and str(self.init),
            "demos.path": self.demos and str(self.demos),
        }
        return {key: value for key, value in given.items() if value is not None}


@dataclass(frozen=True)
class Request:
    directory: RunDirectory
    changes: Layer  # to the defaults, or to the stored config of a run that exists
    is_named: bool = True  # whether the user chose the directory
    has_filed_steps: bool = False  # whether a file or recipe gave `steps`, and no flag did
    accepts_change: bool = False  # of the environment, in a run that has begun
    may_import: bool = False  # a user's algorithm, in this process
    chosen: tuple[str, ...] = ()  # the keys of `changes` that were fitted to the task
    refitted: tuple[str, ...] = ()  # and those that a config from before its spaces brought in

    @property
    def given(self) -> set[str]:
        return self.changes.keys() - {*self.chosen, *self.refitted}

    def config(self) -> Config:
        return self.directory.config_under(self.changes)

    def fitted(
        self, spec: Spec, streams: int = 0, *, has_gpu: bool, can_batch: bool = True
    ) -> "Request":
        """With the algorithm and the sizes that the task calls for, by default."""
        if layers.DECLARATION in self.changes:  # only now can its networks be built and checked
            own_algorithm.describe(self.changes, self.directory, spec, here=self.may_import)
        directory, config = self.directory, self.config()
        if directory.holds_run and directory.identity().spec:
            return self
        if directory.holds_run:
            changes = fitting.refitted(spec, config, self.changes, has_gpu=has_gpu)
            return replace(
                self, changes=changes, refitted=tuple(changes.keys() - self.changes.keys())
            )
        changes = self.changes | {"algo.name": fitting.algorithm_for(spec, config, self.changes)}
        if not self.is_named:
            directory = RunDirectory(default_folder.for_settings(changes))
        chosen = {}
        if not directory.holds_run:
            chosen = fitting.defaults_for(
                spec, changes, has_gpu=has_gpu, streams=streams, can_batch=can_batch
            )
        fitted = replace(self, directory=directory, changes=changes | chosen, chosen=tuple(chosen))
        return fitted.keeping_budget()

    def keeping_budget(self) -> "Request":
        """A file still has the budget that the run began with, after a flag has raised it."""
        directory = self.directory
        if not (self.has_filed_steps and directory.holds_run and directory.has_begun()):
            return self
        if self.config().steps >= directory.config().steps:
            return self
        return replace(self, changes={k: own for k, own in self.changes.items() if k != "steps"})

    def require_env_file(self) -> None:
        """A file that is asked for now, to be used on this machine, must be exactly there."""
        file = str(self.changes.get("env.id", "")).rpartition(":")[0]
        if file.endswith(".py") and not Path(file).is_file():
            raise UserError(f"env.id: there is no file {file}. Check the path.")


def changes_of(source: Source | None, flags: Flags, overrides: Iterable[str | Layer]) -> Layer:
    """Overrides, which are layers or `KEY=VALUE`, beat flags, and flags beat the file."""
    return _described(_over(_read(source), flags, overrides), None, flags)


def _over(filed: Layer, flags: Flags, overrides: Iterable[str | Layer]) -> Layer:
    changes = dict(filed)
    parsed = (
        layers.parse_assignment(each) if isinstance(each, str) else each for each in overrides
    )
    for layer in (flags.layer(), *parsed):
        for key, value in _anchored(layer, Path.cwd()).items():
            changes.pop(key, None)  # so that it also comes after any env.kwargs table
            changes[key] = value
    return changes


def request(
    source: Source | None,
    flags: Flags,
    overrides: Iterable[str | Layer],
    *,
    trusts_stored: bool = False,
) -> Request:
    """With `trusts_stored`, a user's algorithm is not read again unless its settings are given."""
    overrides = list(overrides)
    filed = _recipe_as_begun(source, flags, overrides) or _read(source)
    changes = _over(filed, flags, overrides)
    is_filed = "steps" in filed and "steps" not in _over({}, flags, overrides)
    if not (flags.run_dir and RunDirectory(flags.run_dir).holds_run):
        changes = _described(_inherited(changes) | changes, None, flags)
    elif not trusts_stored or any("algo" in key.split(".") for key in changes):
        changes = _described(changes, RunDirectory.existing(flags.run_dir), flags)
    directory = RunDirectory(_folder(changes, flags))
    if directory.holds_run:
        user_code.expect(directory.identity().files)
    asked = Request(
        directory, changes, bool(flags.run_dir), is_filed, flags.accept_env_change, flags.may_import
    )
    return asked.keeping_budget()


def _folder(changes: Layer, flags: Flags) -> str | Path:
    named = flags.run_dir or default_folder.begun_as_sac(changes)
    return named or default_folder.for_settings(changes)


def _recipe_as_begun(
    source: Source | None, flags: Flags, overrides: Sequence[str | Layer]
) -> Layer | None:
    """A recipe that has changed, as it was when this same command began a run."""
    path = recipes.earlier().get(str(source).lower())
    if path is None or Path(str(source)).is_file():
        return None
    with contextlib.suppress(UserError):  # the command does not fit it, and so began no run
        changes = _over(filed := _read(path), flags, overrides)
        if default_folder.holds_earlier_run(_folder(_inherited(changes) | changes, flags)):
            return filed
    return None


def _described(changes: Layer, run: RunDirectory | None, flags: Flags) -> Layer:
    """With what the class of a user's algorithm declares, once it has accepted its settings."""
    changes = {key: value for key, value in changes.items() if key != layers.DECLARATION}
    name = str(changes.get("algo.name", run.config().algo.name if run else ""))
    if not is_path(name):
        return changes
    if not (flags.in_process or classes.is_importable(name)):
        raise classes.out_of_reach(name, "algo.name")
    return changes | own_algorithm.describe(changes, run, here=flags.may_import)


def http_address(text: str | None, flag: str = "--http") -> tuple[str, int] | None:
    if text is None:
        return None
    if address := endpoints.host_and_port(text):
        return address
    raise UserError(f"{flag} takes HOST:PORT, such as 127.0.0.1:9100, not {text!r}.")


def _read(source: Source | None) -> Layer:
    if source is None or isinstance(source, Mapping):
        return _anchored(layers.flatten(source or {}), Path.cwd())
    path, known = Path(source).expanduser(), recipes.available()
    if path.suffix.lower() not in PARSERS and not path.is_file():
        if (name := str(source).lower()) not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise UserError(
                f"{source} is neither a config file nor a recipe. "
                + (f"Did you mean {close[0]}? " if close else "")
                + f"The recipes are {', '.join(known)}; an environment goes after --env."
            )
        path = known[name]
    return _anchored(layers.flatten(read_table(path)), path.parent, Path.cwd())


def _anchored(layer: Layer, *folders: Path) -> Layer:
    """Make each path absolute, by the first folder that has it, so it is found from anywhere."""
    anchored = dict(layer)
    for key, value in layer.items():
        if key in _PATH_KEYS:
            anchored[key] = _found(str(value), folders) or value
        elif _CODE_KEY.fullmatch(key):
            anchored[key] = _anchored_code(value, folders)
        elif key == "curriculum.stages" and isinstance(value, list | tuple):
            anchored[key] = [_anchored_stage(stage, folders) for stage in value]
    if profile := layer.get("android.profile"):
        places = filter(None, (games.find(str(profile), folder) for folder in folders))
        if own := next((place for place in places if place.parent != games.SHIPPED), None):
            anchored["android.profile"] = str(own.absolute())
    return anchored


def _found(text: str, folders: Sequence[Path]) -> str | None:
    paths = (folder / Path(text).expanduser() for folder in folders)
    return next((str(path.absolute()) for path in paths if text and path.exists()), None)


def _anchored_code(value: Any, folders: Sequence[Path]) -> Any:
    file, _, member = str(value).rpartition(":")
    path = _found(file, folders) if file.endswith(".py") else None
    return f"{path}:{member}" if path else value


def _anchored_stage(stage: Any, folders: Sequence[Path]) -> Any:
    """One that is malformed is left for the config to refuse."""
    if not (isinstance(stage, Mapping) and isinstance(stage.get("opponents"), Mapping)):
        return stage
    opponents = {side: _anchored_code(own, folders) for side, own in stage["opponents"].items()}
    return {**stage, "opponents": opponents}


def _inherited(changes: Layer) -> Layer:
    """A run that starts from a policy has its networks, algorithm and environment by default."""
    if not (earlier := changes.get("init.policy")):
        return {}
    try:
        layer = layers.beneath(RunDirectory.existing(str(earlier)).config(), changes)
    except UserError as error:
        raise UserError(
            f"init.policy: {error} A run that has begun needs only its own --run-dir to go on."
        ) from None
    keys = [
        "env.frame_stack",
        "env.action_history",
        "env.action_masks",
        "algo.name",
        "algo.burn_in",
        *(f"algo.{name}" for name in STRUCTURE),
    ]
    if changes.get("env.id", layer["env.id"]) == layer["env.id"]:
        keys += [key for key in layer if key.startswith(_OF_THE_GAME)]
    if "curriculum.stages" in changes:
        keys = [key for key in keys if key != "eval.stage"]
    return {key: layer[key] for key in keys if key in layer}
