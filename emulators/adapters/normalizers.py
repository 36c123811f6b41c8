"""Refuses Gymnasium's normalising wrappers, whose statistics would differ in every process."""

import re
from collections.abc import Iterator
from typing import Any

from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv

from rollcast.shared.errors import UserError

_NORMALIZERS = (
    wrappers.NormalizeObservation,
    wrappers.NormalizeReward,
    wrappers.vector.NormalizeObservation,
    wrappers.vector.NormalizeReward,
)
_SWITCH = "update_running_mean"


def refuse_running_statistics(env: Any) -> None:
    if names := dict.fromkeys(name for layer in _layers(env) for name in _running_in(layer)):
        raise UserError(
            f"env.id: the environment is wrapped in {' and '.join(names)}. Every process would "
            "keep running statistics of its own, and none would be saved with the policy. Remove "
            "the wrapper: rollcast normalises by itself (algo.normalize_observations, "
            "algo.reward_scale), and stores the statistics with the policy. A wrapper whose "
            f"statistics are fixed, with {_SWITCH} = False, may stay."
        )


def _layers(env: Any) -> Iterator[Any]:
    """It, and every environment that it holds, directly or in a collection, at any depth."""
    waiting, seen = [env], {id(env)}
    while waiting:
        yield (layer := waiting.pop())
        for value in getattr(layer, "__dict__", {}).values():
            held = list(value.values()) if isinstance(value, dict) else value
            for each in held if isinstance(held, list | tuple) else [held]:
                if _is_env(each) and id(each) not in seen:
                    seen.add(id(each))
                    waiting.append(each)


def _is_env(value: object) -> bool:
    """By its class, since asking a proxy for an attribute may talk to a device."""
    return hasattr(type(value), "step") and hasattr(type(value), "reset")


def _running_in(layer: Any) -> list[str]:
    if isinstance(layer, AsyncVectorEnv):
        return _running_in_workers(layer)
    kinds = [kind for kind in _NORMALIZERS if isinstance(layer, kind) and layer.update_running_mean]
    own = type(layer).__name__
    return [own if own == kind.__name__ else f"{own} (a {kind.__name__})" for kind in kinds]


def _running_in_workers(vector: AsyncVectorEnv) -> list[str]:
    """Its environments are in other processes, and can only be asked."""
    has_switch = vector.call("has_wrapper_attr", _SWITCH)
    # Asking one for what it lacks would end it.
    if not any(has_switch) or (all(has_switch) and not any(vector.get_attr(_SWITCH))):
        return []
    names = re.findall(r"<(Normalize\w+)", " ".join(vector.call("__str__")))
    return names or ["NormalizeObservation or NormalizeReward"]
