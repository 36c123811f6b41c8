"""Named configs that ship with rollcast, one TOML file each."""

from pathlib import Path


def available() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
