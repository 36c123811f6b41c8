"""Named configs that ship with rollcast, one TOML file each."""

from pathlib import Path

_HERE = Path(__file__).parent


def available() -> dict[str, Path]:
    return _by_name(_HERE)


def earlier() -> dict[str, Path]:
    """As they were while SAC was the default, if they have changed. Runs of that time keep them."""
    return _by_name(_HERE / "earlier")


def _by_name(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}
