"""Finds a game's profile, and holds its files as the broker hands them to actors."""

import difflib
import hashlib
from pathlib import Path

import numpy as np

from rollcast.shared.errors import UserError
from rollcast.shared.records import Array, Record

PROFILE = "profile.toml"
LOCAL = Path("profiles")  # where a name is looked up first
SHIPPED = Path(__file__).parent

MAX_FILES = 1_000
MAX_BYTES = 64 << 20

_PICTURES = ("screens/*/*", "readouts/*/*", "buttons/*")


class GameFiles(Record):
    """A profile and its calibration."""

    folder: str  # where they were read
    files: dict[str, Array]  # bytes, by their path in it

    @classmethod
    def read(cls, folder: Path) -> "GameFiles":
        pictures = (path for pattern in _PICTURES for path in sorted(folder.glob(pattern)))
        paths = [folder / PROFILE, *filter(_is_picture, pictures)]
        try:
            _require_bounded(folder, [path.stat().st_size for path in paths])
            files = {
                path.relative_to(folder).as_posix(): np.frombuffer(path.read_bytes(), np.uint8)
                for path in paths
            }
        except OSError as error:
            raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from None
        return cls(folder=str(folder.absolute()), files=files)

    def digest(self) -> str:
        whole = hashlib.sha256()
        for name, data in sorted(self.files.items()):
            whole.update(f"{name}:{data.size}:".encode(errors="replace") + data.tobytes())
        return whole.hexdigest()

    def require_bounded(self) -> None:
        _require_bounded(self.folder, [data.size for data in self.files.values()])

    def write(self, folder: Path) -> None:
        for name, data in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data.tobytes())

    def under(self, prefix: str) -> dict[str, Array]:
        return {name: data for name, data in self.files.items() if name.startswith(f"{prefix}/")}


def shipped() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{PROFILE}"))


def find(profile: str, base: Path = Path()) -> Path | None:
    """The folder that a path or a name stands for, as seen from `base`."""
    path = Path(profile).expanduser()
    path = path.parent if path.name == PROFILE else path
    places = (base / path, base / LOCAL / path, SHIPPED / profile.lower())
    return next((place for place in places if (place / PROFILE).is_file()), None)


def load(profile: str, fallback: Path | None = None) -> GameFiles:
    """`fallback` is a run's own copy, for when the original has gone."""
    if folder := find(profile) or (fallback and find(str(fallback))):
        return GameFiles.read(folder)
    known = [*shipped(), *(path.parent.name for path in LOCAL.glob(f"*/{PROFILE}"))]
    close = difflib.get_close_matches(profile, known, n=1)
    raise UserError(
        f"There is no game profile {profile!r}. "
        + (f"Did you mean {close[0]}? " if close else "")
        + f"Name a folder that holds {PROFILE}, or one of {', '.join(sorted(set(known)))}."
    )


def _require_bounded(folder: Path | str, sizes: list[int]) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_BYTES:
        raise UserError(
            f"The profile in {folder} has over {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB. "
            "A few samples of each thing are enough."
        )


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in (".png", ".jpg", ".jpeg") and not path.name.startswith(".")
