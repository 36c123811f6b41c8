"""Writes episodes as a Minari dataset."""

import contextlib
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rollcast.emulators import factories, suites
from rollcast.shared.config.schema import Config
from rollcast.shared.data import minari_datasets
from rollcast.shared.data.rows import End
from rollcast.shared.data.spaces import Branch, Leaf, Space, nested
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import UserError, extra
from rollcast.shared.records import Array

with extra("minari", "--minari"):
    import h5py  # noqa: F401  (Minari itself would miss it only once there is something to write)
    import minari
    from minari.data_collector import EpisodeBuffer


@contextlib.contextmanager
def writing(
    dataset_id: str, spec: PolicySpec, config: Config, *, keeps_part: bool = True
) -> Iterator[Callable[[Array], None]]:
    """Gives what adds an episode's rows. A dataset that is left with none is removed."""
    _require_free(dataset_id)
    folder = minari_datasets.folder_of(dataset_id)
    with _reporting_disk_errors(folder):
        dataset = _create(dataset_id, spec, config)

    def add(rows: Array) -> None:
        with _reporting_disk_errors(folder):
            dataset.update_dataset_from_buffer([_buffer(rows, spec)])

    is_kept = keeps_part
    try:
        yield add
        is_kept = True
    finally:
        if not (is_kept and dataset.total_episodes):
            shutil.rmtree(folder)


@contextlib.contextmanager
def _reporting_disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"--minari: cannot write in {folder}: {error.strerror}.") from None


def _require_free(dataset_id: str) -> None:
    if not minari_datasets.ID.fullmatch(dataset_id):
        raise UserError(
            f"--minari takes a dataset's id, such as cartpole/expert-v0, not {dataset_id!r:.80}. "
            "MINARI_DATASETS_PATH says which folder it goes in."
        )
    if (folder := minari_datasets.folder_of(dataset_id)).exists():
        raise UserError(f"--minari: {folder} exists already. Give another name or version.")


def _create(dataset_id: str, spec: PolicySpec, config: Config) -> minari.MinariDataset:
    spaces_of_ours = (spec.observation, spec.action_layout.space)
    env = (
        _registered(config) if all(own == _with_text_keys(own) for own in spaces_of_ours) else None
    )
    with warnings.catch_warnings(action="ignore"):  # of each optional field, such as the author
        dataset = minari.create_dataset_from_buffers(
            dataset_id,
            [],
            env=env,
            observation_space=None if env else _space(spec.observation),
            action_space=None if env else _space(spec.action_layout.space),
            description=f"Episodes of {config.env_kind.title.rpartition('/')[2]}, from rollcast.",
            jpeg_encoding=False,  # which would change the images
        )
    if env:
        env.close()
    return dataset


def _registered(config: Config) -> gymnasium.Env[Any, Any] | None:
    """The environment, if its id alone makes it, so that Minari can recover it."""
    env = config.env
    found = None if env.is_users_code or suites.of(env.id) else factories.spec_of(env.id)
    return gymnasium.make(found.id, **env.kwargs) if found and found.entry_point else None  # type: ignore[arg-type]


def _with_text_keys(space: Space) -> Space:
    """HDF5 has no others."""
    if isinstance(space, Leaf):
        return space
    named = ((str(key) if space.kind == "Dict" else key, own) for key, own in space.parts)
    return Branch(kind=space.kind, parts=tuple((key, _with_text_keys(own)) for key, own in named))


def _nested(space: Space, arrays: Iterable[Array]) -> Any:
    """`arrays` has one for each of the space's leaves, in their order."""
    remaining = iter(arrays)
    return nested(_with_text_keys(space), lambda _: next(remaining))


def _space(space: Space) -> spaces.Space[Any]:
    if not isinstance(space, Leaf):
        parts = [(str(key), _space(part)) for key, part in space.parts]
        return spaces.Dict(parts) if space.kind == "Dict" else spaces.Tuple(dict(parts).values())
    dtype = np.dtype(space.dtype)
    if space.kind == "MultiBinary":
        return spaces.MultiBinary(space.shape)
    low, high = (
        (np.reshape(each, space.shape).astype(dtype) for each in (space.low, space.high))
        if space.low
        else _range_of(dtype)
    )
    if space.kind == "Box":
        return spaces.Box(low, high, space.shape, dtype.type)
    counts = np.reshape(space.choices, space.shape)
    if space.kind == "Discrete":
        return spaces.Discrete(int(counts), start=int(low))
    return spaces.MultiDiscrete(counts, dtype.type, start=low)


def _range_of(dtype: np.dtype) -> tuple[Any, Any]:
    """A run does not keep the bounds of what it only observes."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)


def _buffer(rows: Array, spec: PolicySpec) -> EpisodeBuffer:
    layout = spec.action_layout
    arrays: dict[str, Any] = {
        "observations": _nested(spec.observation, (rows["observation"][n] for n in spec.leaves)),
        "actions": _nested(layout.space, layout.split(rows["action"][1:]).values()),
        "rewards": rows["reward"][1:].astype(np.float64),
        "terminations": rows["end"][1:] == End.TERMINATED,
        "truncations": rows["end"][1:] == End.TRUNCATED,
        "infos": {name: rows["observation"][name].astype(np.int8) for name in spec.given_mask},
    }
    return EpisodeBuffer(**arrays)
