"""A record as one safetensors file: its arrays as tensors, and the rest as JSON in the metadata."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from rollcast.shared.errors import Malformed, require_known_format
from rollcast.shared.records import Array, Record, printable
from rollcast.shared.storage import damage
from rollcast.shared.storage.files import write_atomically
from rollcast.shared.storage.migrations import migrated_record

Stored = TypeVar("Stored", bound=Record)

FORMAT = 2
_REFERENCE = "$tensor"
# What a record of the wrong shape raises as it is parsed and migrated.
_OF_NONSENSE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


def save(path: Path, record: Record) -> None:
    write_atomically(path, encode(record))


def encode(record: Record) -> bytes:
    tensors: dict[str, Array] = {}
    text = json.dumps(_extract(record.model_dump(), "", tensors))
    metadata = {"rollcast_format": str(FORMAT), "record": text, "sha256": _digest(text, tensors)}
    return safetensors.numpy.save(tensors, metadata)


def load(path: Path, kind: type[Stored]) -> Stored:
    """Raises Malformed if the file is damaged, and UserError if it is from a later release."""

    def put_back(node: dict[str, Any]) -> Any:
        # A policy or tensor may have this very name, but what stands under it is never text.
        return tensors[node[_REFERENCE]] if isinstance(node.get(_REFERENCE), str) else node

    try:
        # safetensors calls any file that it cannot open missing, so Python opens it first.
        with damage.reading(path), path.open("rb"), safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            _require_known(path, metadata)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if _digest(metadata["record"], tensors) != metadata["sha256"]:
            raise ValueError("its checksum is wrong")
        fields = json.loads(metadata["record"], object_hook=put_back)
        return kind.model_validate(migrated_record(fields, int(metadata["rollcast_format"])))
    except (SafetensorError, Malformed, *_OF_NONSENSE) as error:
        raise Malformed(f"{path} is damaged ({printable(str(error), 200)})") from None


def _require_known(path: Path, metadata: dict[str, str]) -> None:
    """The checksum does not cover the version, so one that a flipped bit explains is damage."""
    version = metadata["rollcast_format"]
    is_unknown = not 1 <= int(version) <= FORMAT
    if is_unknown and "sha256" in metadata and damage.is_flipped_version(version, FORMAT):
        raise ValueError("a bit of its version has flipped")
    require_known_format(str(path), int(version), FORMAT)


def _extract(value: Any, name: str, tensors: dict[str, Array]) -> Any:
    # Not a closure: one that calls itself is a cycle, which would keep each checkpoint in memory.
    if isinstance(value, np.ndarray):
        tensors[name] = np.array(value, order="C")
        return {_REFERENCE: name}
    if isinstance(value, dict):
        return {key: _extract(inner, f"{name}/{key}", tensors) for key, inner in value.items()}
    return value


def _digest(text: str, tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(tensors.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
