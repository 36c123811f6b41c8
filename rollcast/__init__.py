"""Distributed reinforcement learning for slow, remote and flaky environments.

The public API is the names in `__all__`, and the submodules `algorithm` and `baselines`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rollcast.emulators.worlds import registry

if TYPE_CHECKING:
    from rollcast.launch.api import train
    from rollcast.launch.callbacks import Evaluation
    from rollcast.shared.errors import RunFailed, UserError
    from rollcast.stored_replay import read_replay
    from rollcast.trained_policy import load_policy

__all__ = ["Evaluation", "RunFailed", "UserError", "load_policy", "read_replay", "train"]

# Imported on first use, so that `rollcast --help` and the broker never wait for torch.
_MODULES = {
    "Evaluation": "launch.callbacks",
    "RunFailed": "shared.errors",
    "UserError": "shared.errors",
    "load_policy": "trained_policy",
    "read_replay": "stored_replay",
    "train": "launch.api",
}

registry.register()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rollcast' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rollcast.{_MODULES[name]}"), name)
