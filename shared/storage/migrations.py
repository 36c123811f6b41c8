"""Brings what an earlier release stored up to date, so that a run goes on as it began."""

from typing import Any

from rollcast.shared.code import fingerprint, user_code
from rollcast.shared.config.schema import Config

# Keys of `[algo]` that an earlier format lacked, each with the value that it behaved as.
_ALGO = {
    "encoder": "flat",  # format 1
    "scaling": "fixed",  # formats 1 and 2
}


def migrated_config(table: dict[str, Any]) -> dict[str, Any]:
    """A stored config has every key of its day, so new defaults reach only the keys added since."""
    algo = table.get("algo")
    return table | {"algo": _ALGO | algo} if isinstance(algo, dict) else table


def unknown_files(config: Config) -> dict[str, str]:
    """Formats 1 and 2 kept no digest of the code that they name."""
    return dict.fromkeys(map(str, fingerprint.named_files(config)), user_code.UNKNOWN)
