"""Demonstrations on disk: one `.npz` file for each episode, in a layout that users can write."""

import io
import itertools
import tokenize
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import psutil

from rollcast.shared.data import controls, minari_datasets, npz
from rollcast.shared.data.controls import Controls
from rollcast.shared.data.masks import Masks
from rollcast.shared.data.rows import End, non_finite, row_dtype
from rollcast.shared.data.spaces import Leaf, name_of, plain_name_of, walk
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import Malformed, UserError, require_known_format
from rollcast.shared.records import Array, Record

FORMAT = 1
# What other libraries call the ends of the episodes in a file of many.
_OTHER_ENDINGS = (
    "truncated",
    "done",
    "dones",
    "terminals",
    "timeouts",
    "terminations",
    "truncations",
)


class Origin(Record):
    """What an episode was recorded in, which its arrays' shapes do not tell."""

    environment: str
    controls: Controls = {}


def encode(rows: Array, spec: PolicySpec, origin: Origin | None = None) -> bytes:
    """The file for the rows of one whole stream."""
    arrays = {
        plain_name_of(path): rows["observation"][name_of(path)]
        for path, _ in walk(spec.observation)
    }
    arrays |= {name: rows["observation"][name] for name in spec.given_mask}
    actions = spec.action_layout.split(rows["action"][1:])
    arrays |= {plain_name_of(path, "action"): array for path, array in actions.items()}
    file = io.BytesIO()
    np.savez_compressed(
        file,
        allow_pickle=False,
        format=FORMAT,
        reward=rows["reward"][1:],
        terminated=rows["end"][-1] == End.TERMINATED,
        **arrays,
    )
    data = file.getvalue()
    return npz.with_note(data, origin.model_dump_json().encode()) if origin else data


def free_paths(folder: Path) -> Iterator[Path]:
    """For new episodes, beside any that are there."""
    paths = (folder / f"episode-{number:05}.npz" for number in itertools.count())
    return (path for path in paths if not path.exists())


def read(path: Path, spec: PolicySpec, *, as_transitions: bool) -> list[Array]:
    """The rows of each episode in a folder, a file or a Minari dataset.

    Cloning needs neither rewards nor the last observation. Transitions need the rewards, and
    lose their last step if its result is unknown.
    """
    data = minari_datasets.find(path)
    found = (
        _of_dataset(data, spec, as_transitions) if data else _of_files(path, spec, as_transitions)
    )
    episodes = list(found)
    if not episodes:
        raise UserError(f"{path} holds no episode.")
    for number, rows in enumerate(episodes):
        rows["stream"] = number
    return episodes


def _of_files(path: Path, spec: PolicySpec, as_transitions: bool) -> Iterator[Array]:
    room = _room()
    for file in _files(path):
        room = _room_left(room - npz.verify(file, room).size, path)
        yield _load(file, spec, as_transitions)


def _of_dataset(data: Path, spec: PolicySpec, as_transitions: bool) -> Iterator[Array]:
    room = _room()
    for arrays in minari_datasets.episodes(data):
        try:
            rows = _rows(data, arrays, spec, as_transitions)
        except Malformed as error:
            raise UserError(
                f"The Minari dataset {data.parent} is not of this environment: {error}."
            ) from None
        room = _room_left(room - rows.nbytes, data.parent)
        yield rows


def _room_left(room: int, path: Path) -> int:
    if room < 0:
        raise UserError(f"{path} holds more than half of this machine's memory. Use fewer.")
    return room


def require_alike(folder: Path, spec: PolicySpec, origin: Origin) -> None:
    """Before episodes are added to those that are there, which would all be learnt as one task."""
    if folder.exists() and minari_datasets.find(folder):
        raise UserError(f"{folder} is a Minari dataset.")
    for file in filter(_is_episode, sorted(folder.glob("*"))):
        if found := _origin_of(file):
            if found.environment != origin.environment:
                raise UserError(
                    f"{file} is an episode of {found.environment}, not of {origin.environment}."
                )
            controls.require_in_order(found.controls, origin.controls, str(file))
        read(file, spec, as_transitions=False)


def require_in_order(path: Path, wanted: Controls) -> None:
    """Refuse episodes whose actions would be taken for other controls."""
    for file in _files(path) if wanted and not minari_datasets.find(path) else ():
        if found := _origin_of(file):
            controls.require_in_order(found.controls, wanted, str(file))


def _room() -> int:
    return psutil.virtual_memory().total // 2


def _origin_of(file: Path) -> Origin | None:
    note = npz.verify(file, _room()).note
    return Origin.model_validate_json(note) if note else None


def _load(file: Path, spec: PolicySpec, as_transitions: bool) -> Array:
    try:
        with np.load(file, allow_pickle=False) as arrays:
            return _rows(file, arrays, spec, as_transitions)
    except Malformed as error:
        raise UserError(f"{file} is not a demonstration of this environment: {error}.") from None
    except (OSError, ValueError, EOFError, MemoryError, SyntaxError, tokenize.TokenError) as error:
        raise UserError(
            f"Cannot read {file} ({error}). Save arrays of numbers with numpy.savez."
        ) from None


def _is_episode(path: Path) -> bool:
    # macOS leaves a `._` file beside each one that it copies to another disk.
    return path.suffix.lower() == ".npz" and not path.name.startswith(".")


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise UserError(f"There are no demonstrations at {path}. Check the path.")
    files = sorted(filter(_is_episode, path.rglob("*")))
    if not files:
        raise UserError(f"{path} holds no .npz file. Make some with `rollcast record`.")
    return files


def _rows(file: Path, arrays: Mapping[str, Array], spec: PolicySpec, as_transitions: bool) -> Array:
    if "format" in arrays:
        require_known_format(str(file), np.asarray(arrays["format"]).tolist(), FORMAT)
    actions = _actions(arrays, spec)
    steps = len(actions)
    rows = np.zeros(steps + 1, row_dtype(spec))
    rows["step"] = np.arange(steps + 1)
    rows["action"][1:] = actions
    if as_transitions or "reward" in arrays:
        rewards = _column(arrays, "reward", Leaf(kind="Box", shape=(), dtype="float32"), (steps,))
        rows["reward"][1:] = rewards

    has_last = True
    for path, leaf in walk(spec.observation):
        seen = _column(arrays, plain_name_of(path), leaf, (steps + 1, steps))
        column = rows["observation"][name_of(path)]
        column[: len(seen)], column[-1] = seen, seen[-1]
        has_last &= len(seen) > steps
    for name, leaf in spec.given_mask.items():
        masks = _column(arrays, name, leaf, (steps + 1, steps)) if name in arrays else ()
        rows["observation"][name] = True
        rows["observation"][name][: len(masks)] = np.reshape(masks, (-1, leaf.size))
    if faults := non_finite(rows):
        raise Malformed(f"its {' and '.join(faults)} holds NaN or infinity")
    for step in np.flatnonzero(~Masks(spec).allows(rows["observation"][:-1], actions)):
        raise Malformed(f"its action at step {step} is one that the action mask rules out")

    # One flag for the episode, or one for each step.
    flags = np.ravel(arrays.get("terminated", False))
    if flags.dtype.kind not in "biuf" or flags.size not in (1, steps) or flags[:-1].any():
        raise Malformed(
            "`terminated` must be one flag, or true only at the last step, as a file is one episode"
        )
    for name in (name for name in _OTHER_ENDINGS if as_transitions and name in arrays):
        ends = np.ravel(arrays[name])
        if ends.dtype.kind in "biuf" and ends.size == steps and ends[:-1].any():
            raise Malformed(f"`{name}` is true before the last step, but a file is one episode")
    if as_transitions and not (has_last or flags[-1]):
        rows = rows[:-1]
    rows["end"][-1] = End.TERMINATED if flags[-1] else End.TRUNCATED
    return rows


def _actions(arrays: Mapping[str, Array], spec: PolicySpec) -> Array:
    layout, steps, parts = spec.action_layout, 0, {}
    for path, leaf in layout.leaves.items():
        parts[path] = _column(
            arrays, plain_name_of(path, "action"), leaf, (steps,) if steps else ()
        )
        if not (steps := len(parts[path])):
            raise Malformed("it has no action")
    return layout.joined(parts, steps)


def _column(
    arrays: Mapping[str, Array], name: str, leaf: Leaf, lengths: tuple[int, ...] = ()
) -> Array:
    """One value for each step. As with environments, axes of length one are ignored."""
    if name not in arrays:
        raise Malformed(f"it has no array `{name}`, only {', '.join(arrays) or 'none'}")
    array = np.asarray(arrays[name])
    if array.dtype.kind not in "biuf":
        raise Malformed(f"`{name}` holds {array.dtype}, not numbers")
    is_shaped = [n for n in array.shape[1:] if n != 1] == [n for n in leaf.shape if n != 1]
    if not (array.ndim and is_shaped and len(array) in (lengths or [len(array)])):
        wanted = ", ".join(map(str, [lengths[0] if lengths else "steps", *leaf.shape]))
        raise Malformed(f"`{name}` has the shape {array.shape}, where ({wanted}) is needed")
    flat = array.reshape(len(array), leaf.size)
    if leaf.low:
        low, high = np.array(leaf.low), np.array(leaf.high)
        slack = 1e-4 * (high - low) if leaf.kind == "Box" else 0
        if ((flat < low - slack) | (flat > high + slack)).any():
            raise Malformed(
                f"`{name}` goes from {flat.min():g} to {flat.max():g}, outside its space"
            )
    with np.errstate(over="ignore", invalid="ignore"):
        cast = flat.astype(leaf.dtype)
    if cast.dtype.kind != "f" and (cast != flat).any():
        raise Malformed(f"`{name}` holds numbers that {leaf.dtype} cannot")
    return cast.reshape(len(array), *leaf.shape)
