"""Brings what an earlier release stored up to date, so that a run goes on as it began."""

from typing import Any

from rollcast.shared.code import fingerprint, user_code
from rollcast.shared.config.schema import Config

# Keys that an earlier release lacked, by section, each with the value that it behaved as.
_ADDED_KEYS: dict[str, dict[str, Any]] = {
    "algo": {"name": "sac", "encoder": "flat", "scaling": "fixed", "bfloat16": False},
    "env": {"action_masks": False, "action_history": 0},
    "init": {"pull_steps": 0},
}

# Prefixes of the keys in a part's snapshot, as format 1 of checkpoints had them and as they are.
_SNAPSHOT_KEYS = {
    "optimizer.": "{part}_optimizer.",
    "value.": "critic.",
    "target_head.": "target_policy.head.",
    "policy.log_temperature": "temperature.log_alpha",
}


def migrated_config(table: dict[str, Any]) -> dict[str, Any]:
    """A stored config has every key of its day, so new defaults reach only the keys added since."""
    sections = {name: own for name in _ADDED_KEYS if isinstance(own := table.get(name, {}), dict)}
    return table | {name: _ADDED_KEYS[name] | own for name, own in sections.items()}


def unknown_files(config: Config) -> dict[str, str]:
    """Formats 1 and 2 kept no digest of the code that they name."""
    return dict.fromkeys(map(str, fingerprint.named_files(config)), user_code.UNKNOWN)


def migrated_record(record: dict[str, Any], version: int) -> dict[str, Any]:
    """The fields of a safetensors file. Only a checkpoint has snapshots."""
    for policy in record["policies"].values() if version == 1 else ():
        for part, tensors in policy.get("snapshots", {}).items():
            policy["snapshots"][part] = {_renamed(key, part): own for key, own in tensors.items()}
    return record


def _renamed(key: str, part: str) -> str:
    for old, new in _SNAPSHOT_KEYS.items():
        if key.startswith(old):
            return new.format(part=part) + key.removeprefix(old)
    return key
