"""The files that a game is installed from: APKs, their splits, and expansion files."""

import contextlib
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from rollcast.shared.errors import UserError

# bundletool numbers the copies that it builds for later versions of Android. The first suit all.
_LATER_VARIANT = re.compile(r"_\d$")


@dataclass
class AppFiles:
    apks: list[Path] = field(default_factory=list)  # installed together
    standalones: list[Path] = field(default_factory=list)  # whole apps, of which one is installed
    obbs: list[Path] = field(default_factory=list)

    def apks_for(self, abis: Sequence[str]) -> list[Path]:
        """`abis` are a device's, with the one that it prefers first."""

        def rank(path: Path) -> int:
            names = (abi.replace("-", "_") for abi in abis)
            fits = [bool(re.search(rf"-{name}(?!_64)(_|$)", path.stem)) for name in names]
            return fits.index(True) if any(fits) else len(fits)

        return self.apks + sorted(self.standalones, key=rank)[:1]


@contextlib.contextmanager
def unpacked(paths: Sequence[Path]) -> Iterator[AppFiles]:
    """From files, folders, and bundles such as `.xapk` and `.apks`."""
    with tempfile.TemporaryDirectory() as scratch:
        app = AppFiles()
        for path in paths:
            if not path.exists():
                raise UserError(f"--apk: {path} is not there.")
            if path.suffix.lower() == ".obb":
                app.obbs.append(path)
            elif path.is_dir():
                inside = (each.relative_to(path).as_posix() for each in sorted(path.rglob("*")))
                for kind, names in _chosen(path, list(inside)).items():
                    getattr(app, kind).extend(path / name for name in names)
            elif not zipfile.is_zipfile(path):
                raise UserError(f"--apk: {path} is not an APK.")
            elif path.suffix.lower() == ".apk":
                app.apks.append(path)
            else:
                _extract(path, Path(scratch), into=app)
        yield app


def _chosen(source: Path, names: Sequence[str]) -> dict[str, list[PurePosixPath]]:
    """By the field of `AppFiles` that they belong in. Installing every alternative would fail."""
    files = [each for each in map(PurePosixPath, names) if not each.name.startswith(".")]
    apks = [each for each in files if each.suffix.lower() == ".apk"]
    if not apks:
        raise UserError(f"--apk: there is no .apk file in {source}.")
    chosen = {"obbs": [each for each in files if each.suffix.lower() == ".obb"]}
    folders = {each.parent.name for each in apks}
    if "splits" in folders:
        splits = (each for each in apks if each.parent.name in ("splits", "asset-slices"))
        return chosen | {"apks": [each for each in splits if not _LATER_VARIANT.search(each.stem)]}
    if "standalones" in folders:
        return chosen | {"standalones": apks}
    depth = min(len(each.parts) for each in apks)
    return chosen | {"apks": [each for each in apks if len(each.parts) == depth]}


def _extract(bundle: Path, scratch: Path, into: AppFiles) -> None:
    try:
        with zipfile.ZipFile(bundle) as archive:
            members = {PurePosixPath(name): name for name in archive.namelist()}
            for kind, names in _chosen(bundle, archive.namelist()).items():
                for name in names:
                    copy = Path(tempfile.mkdtemp(dir=scratch), name.name)
                    with archive.open(members[name]) as inside, copy.open("wb") as outside:
                        shutil.copyfileobj(inside, outside)
                    getattr(into, kind).append(copy)
    except (OSError, zipfile.BadZipFile, RuntimeError) as error:
        raise UserError(f"--apk: cannot unpack {bundle}: {error}.") from None
