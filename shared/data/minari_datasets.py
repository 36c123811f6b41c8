"""Reads the episodes of a Minari dataset, as the arrays that a file of demonstrations has."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rollcast.shared.data.spaces import plain_name_of
from rollcast.shared.data.spec import MASK
from rollcast.shared.errors import UserError, extra
from rollcast.shared.records import Array, printable

ID = re.compile(r"([\w-]{2,}/)*[\w-]+-v\d+")


def folder_of(dataset_id: str) -> Path:
    """Where Minari keeps it. Asking Minari would need its package, and would make folders."""
    return Path(
        os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets"), dataset_id
    ).expanduser()


def find(path: Path) -> Path | None:
    """The `data` folder of the dataset that a path or an id names, if it names one."""
    is_id = ID.fullmatch(str(path)) and not path.exists()
    folder = folder_of(str(path)) if is_id else path
    for data in (folder / "data", folder):
        if data.name == "data" and (data / "metadata.json").is_file():
            return data
    if is_id:
        raise UserError(
            f"There are no demonstrations at {path}, and no Minari dataset at {folder}. "
            f"Check the path, or fetch that dataset with `minari download {path}`."
        )
    return None


def episodes(data: Path) -> Iterator[dict[str, Array]]:
    with extra("minari", f"The Minari dataset {data.parent}"):
        import minari
        from minari.dataset.minari_storage import MinariStorage
    try:
        # Without them, Minari would run whatever code the dataset names, to make its environment.
        if {"observation_space", "action_space"} - MinariStorage.read_raw_metadata(data).keys():
            raise ValueError("its metadata.json does not give its spaces")
        for episode in minari.MinariDataset(data).iterate_episodes():
            arrays = _named(episode.observations, "observation") | _named(episode.actions, "action")
            arrays |= {"reward": episode.rewards, "terminated": episode.terminations}
            yield arrays | ({MASK: episode.infos[MASK]} if MASK in (episode.infos or {}) else {})
    except (AssertionError, ImportError, LookupError, OSError, TypeError, ValueError) as error:
        cause = printable(f"{type(error).__name__}: {error}", 300)
        raise UserError(f"Cannot read the Minari dataset {data.parent} ({cause}).") from None


def _named(values: Any, name: str) -> dict[str, Array]:
    if not isinstance(values, Mapping | tuple):
        return {name: np.asarray(values)}
    parts = values.items() if isinstance(values, Mapping) else enumerate(values)
    named = (_named(part, plain_name_of((key,), name)) for key, part in parts)
    return {name: array for each in named for name, array in each.items()}
