"""The defaults for a turn-based game, whose steps are cheap and whose opponents keep changing."""

from collections.abc import Collection
from typing import Any

from rollcast.shared.config.algo_settings import DqnSettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec

_SMALL_GAME = 64  # numbers in an observation


def for_turns(
    spec: Spec, given: Collection[str], config: Config, *, can_batch: bool
) -> dict[str, Any]:
    """Only for keys that are not `given`. `can_batch` is false once the environments are made."""
    if len(spec.seats) < 2:
        return {}
    is_small = all(own.features <= _SMALL_GAME for own in spec.policies.values())
    steps = config.steps if "steps" in given else 80_000 if is_small else 400_000
    defaults: dict[str, Any] = {
        "steps": steps,
        "self_play.interval": max(1, steps // config.self_play.keep),  # so that they span the run
        "eval.episodes": 50,
    }
    if can_batch and not config.env.realtime:
        defaults["actors.envs"] = 8
    if isinstance(config.algo, DqnSettings):
        # With less it would meet only the positions that it likes. So many random moves would
        # spoil longer returns.
        defaults |= {"algo.epsilon": 0.3 if is_small else 0.2, "algo.n_step": 1}
    return {key: value for key, value in defaults.items() if key not in given}
