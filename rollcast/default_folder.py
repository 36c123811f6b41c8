"""Names a run's folder after its settings, for a command that gives no `--run-dir`."""

import hashlib
import json
import re
from pathlib import Path

from rollcast.shared.config import browser, layers
from rollcast.shared.config.algorithms import is_path
from rollcast.shared.config.layers import Layer
from rollcast.shared.storage.run_directory import RunDirectory

# A folder's name leaves out the first two, so that a run goes on with them changed. It
# spells out the others, and has a digest of any further keys that are given.
_NOT_IN_DIGEST = {"steps", "actors.count", "env.id", "algo.name", "seed"}
_NOT_IN_DIGEST |= {key for key in layers.KEYS if key.startswith("stop.")}
# Nor does it matter which devices play, and how they are reached.
_NOT_IN_DIGEST |= {key for key in layers.KEYS if key.startswith("android.")} - {"android.profile"}
_NOT_IN_DIGEST |= {*browser.CONNECTION_KEYS, layers.DECLARATION}
_NOT_IN_DIGEST |= {"algo.scaling"}  # which a run inherits with init.policy, and so is in that
# Nor, with init.policy, these: it settles them, and earlier releases had none of them.
_INHERITED = {"env.action_masks", "algo.torso", "algo.cnn", "algo.attention_layers"}
_INHERITED |= {"algo.memory", "algo.memory_width", "algo.burn_in", "env.action_history"}


def for_settings(changes: Layer) -> Path:
    """The same settings name the same folder, so running a command again continues its run."""
    config = layers.resolve(changes)
    table = layers.flatten(config.model_dump(mode="json"))
    given = {".".join(key.split(".")[:2]) for key in changes} - _NOT_IN_DIGEST
    if "init.policy" in changes:
        given -= _INHERITED
    distinct = {key: own for key, own in table.items() if ".".join(key.split(".")[:2]) in given}
    if ":" in config.env.id or "/" in config.env.id:
        distinct["env.id"] = config.env.id
    if is_path(config.algo.name):
        distinct["algo.name"] = config.algo.name
    env = Path(config.env_kind.title).name.replace(".py:", ":")
    words = (re.sub(r"[^\w.-]+", "-", each)[:80] for each in (env, config.algo_title.lower()))
    name = f"{'-'.join(words)}-seed{config.seed}"
    if distinct:
        name += "-" + hashlib.sha256(json.dumps(distinct, sort_keys=True).encode()).hexdigest()[:6]
    return Path("runs", name)


def begun_as_sac(changes: Layer) -> Path | None:
    """The run that these same settings began, while SAC was the default."""
    if "algo.name" in changes or "sac" not in layers.candidates(changes):
        return None
    folder = for_settings(changes | {"algo.name": "sac"})
    return folder if holds_earlier_run(folder) else None


def holds_earlier_run(folder: str | Path) -> bool:
    """One that began while SAC was the default."""
    directory = RunDirectory(folder)
    return directory.holds_run and directory.identity().default_algorithm == "sac"
