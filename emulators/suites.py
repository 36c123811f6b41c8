"""The benchmark suites that work by their usual ids: how each is registered and wrapped."""

import functools
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import AtariPreprocessing, FilterObservation, TransformAction

from rollcast.shared.errors import UserError, extra
from rollcast.shared.records import Array

Env = gymnasium.Env[Any, Any]

OPEN_SPIEL = "open_spiel/"  # begins its ids

_ATARI_FPS = 60
_MINATAR_CELL_PIXELS = 24


@dataclass(frozen=True)
class Suite:
    prefix: str  # of its ids
    extra: str
    modules: tuple[str, ...]  # that the extra installs
    registrar: str  # the function that registers its ids
    make: Callable[[str, dict[str, Any]], Env]  # from an id and `env.kwargs`
    before_import: Callable[[], None] = lambda: None

    def register(self, env_id: str) -> None:
        """Import its packages, for the sake of `env_id`. An id that is registered already stays."""
        with extra(self.extra, env_id):
            self.before_import()
            for module in self.modules:
                importlib.import_module(module)
        for name, spec in self.specs.items():
            gymnasium.registry.setdefault(name, spec)

    @property
    def is_imported(self) -> bool:
        return self.registrar.partition(":")[0] in sys.modules

    @functools.cached_property
    def specs(self) -> dict[str, EnvSpec]:
        """As its package registers them."""
        return registered_by(pkgutil.resolve_name(self.registrar))


def of(env_id: str) -> Suite | None:
    return next((suite for suite in SUITES if env_id.startswith(suite.prefix)), None)


def extra_for(entry_point: str) -> str | None:
    """The extra of a suite that Gymnasium registers itself."""
    names = (name for name in ("box2d", "mujoco") if f"gymnasium.envs.{name}" in entry_point)
    return next(names, None)


def registered_by(register: Callable[[], object]) -> dict[str, EnvSpec]:
    """What `register` adds to an empty registry. Gymnasium's own is left as it was."""
    before = dict(gymnasium.registry)
    gymnasium.registry.clear()
    try:
        register()
        return dict(gymnasium.registry)
    finally:
        gymnasium.registry.clear()
        gymnasium.registry.update(before)


def _plain(env_id: str, kwargs: dict[str, Any]) -> Env:
    return gymnasium.make(env_id, **{"disable_env_checker": True, **kwargs})


def _atari(env_id: str, kwargs: dict[str, Any]) -> Env:
    import ale_py

    skip, observed = kwargs.get("frameskip", 4), kwargs.get("obs_type", "grayscale")
    if type(skip) is not int or skip < 1:
        raise UserError(f"env.kwargs.frameskip must be a whole number from 1, not {skip!r}.")
    if observed not in ("grayscale", "rgb", "ram"):
        raise UserError(f"env.kwargs.obs_type must be grayscale, rgb or ram, not {observed!r}.")
    if kwargs.get("sound_obs"):
        raise UserError(
            "env.kwargs.sound_obs: Atari's preprocessing takes only the screen. "
            f"For the game with no preprocessing, use ale_py:{env_id}."
        )
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or each copy prints a banner
    if observed == "ram":
        env = _plain(env_id, kwargs)
    else:
        env = _plain(env_id, kwargs | {"frameskip": 1, "obs_type": observed})
        if kwargs.get("continuous"):
            env = TransformAction(env, _centred_if_no_op, env.action_space)
        env = AtariPreprocessing(env, frame_skip=skip, grayscale_obs=observed == "grayscale")
    env.metadata = env.metadata | {"render_fps": _ATARI_FPS / skip}
    return env


def _centred_if_no_op(action: Any) -> Any:
    """AtariPreprocessing's no-op is the number 0, whatever the action space."""
    return np.zeros(3, np.float32) if isinstance(action, int) else action


class _MinAtar(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env_id: str, kwargs: dict[str, Any]) -> None:
        super().__init__(_plain(env_id, kwargs))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:  # a sticky action would carry over from the episode before
            self.get_wrapper_attr("game").last_action = 0
        return super().reset(seed=seed, options=options)

    def render(self) -> Any:
        """MinAtar draws one pixel for each cell, in floats."""
        if self.render_mode != "rgb_array":
            return super().render()
        cells: Array = (np.asarray(super().render()) * 255).astype(np.uint8)
        return cells.repeat(_MINATAR_CELL_PIXELS, 0).repeat(_MINATAR_CELL_PIXELS, 1)


def _choose_opengl() -> None:
    """dm_control settles on a way to draw as it is imported, and assumes a display."""
    if "MUJOCO_GL" in os.environ:
        return
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY")
    try:
        _import_renderer("glfw" if has_display else "egl")
    except Exception:  # a missing driver raises almost anything, and physics needs none
        _import_renderer("disable")


def _import_renderer(name: str) -> None:
    os.environ["MUJOCO_GL"] = name
    try:
        importlib.import_module("dm_control._render")
    finally:
        del os.environ["MUJOCO_GL"]


def _is_for_users(record: logging.LogRecord) -> bool:
    """MuJoCo warns of old attributes in dm_control's own models, at every copy."""
    return "is deprecated" not in record.getMessage()


def _dm_control(env_id: str, kwargs: dict[str, Any]) -> Env:
    logging.getLogger("absl").addFilter(_is_for_users)
    # The first camera follows the body, which soon leaves the view of the default one.
    env = _plain(env_id, {"render_kwargs": {"camera_id": 0}} | kwargs)
    env.metadata = env.metadata | {"render_fps": 1 / env.get_wrapper_attr("dt")}
    return env


def _minigrid(env_id: str, kwargs: dict[str, Any]) -> Env:
    return FilterObservation(_plain(env_id, kwargs), ["image", "direction"])


def open_spiel(env_id: str) -> Callable[..., Any]:
    """What makes that game of OpenSpiel's, from the game's own parameters."""
    with extra("games", env_id):
        from rollcast.emulators.adapters.open_spiel import OpenSpielGame

    return lambda **parameters: OpenSpielGame(env_id.removeprefix(OPEN_SPIEL), parameters)


SUITES = (
    Suite("ALE/", "atari", ("ale_py", "cv2"), "ale_py.registration:register_v5_envs", _atari),
    Suite("MinAtar/", "minatar", ("minatar",), "minatar.gym:register_envs", _MinAtar),
    Suite("MiniGrid-", "minigrid", ("minigrid",), "minigrid:register_minigrid_envs", _minigrid),
    Suite(
        "dm_control/",
        "dm-control",
        ("dm_control", "shimmy"),
        "shimmy.registration:register_gymnasium_envs",
        _dm_control,
        before_import=_choose_opengl,
    ),
)
