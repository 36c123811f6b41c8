"""Makes a config's environment, and the kind of batch that suits it."""

from typing import Any

from gymnasium.vector import SyncVectorEnv, VectorEnv

from rollcast.emulators import factories
from rollcast.emulators.batch import Batch, arguments_by_stage
from rollcast.emulators.game_list import GameList
from rollcast.emulators.gym_batches import EnvList, NativeVector
from rollcast.emulators.solo import SoloBatch, SoloGame
from rollcast.emulators.worlds.registry import WORLDS
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError


def open_batch(config: Config, count: int, *, renders: bool = False) -> Batch:
    make = factories.find(config.env.id, renders=renders)
    arguments, has_stages = arguments_by_stage(config)[0], bool(config.curriculum.stages)
    first = make(arguments, 1 if has_stages else count)
    if not (hasattr(first, "reset") and hasattr(first, "step")):
        raise UserError(f"env.id: {config.env.id} returned {first!r:.80}, not an environment.")
    if hasattr(first, "agent_iter"):
        raise UserError(
            f"env.id: {config.env.id} is turn-based (a PettingZoo AEC environment), and rollcast "
            "needs agents that act at once. Use its parallel_env, if it has one."
        )
    if config.env.id in WORLDS:  # a user's factory may have changed one, so that is not batched
        from rollcast.emulators.worlds.world_batch import WorldBatch

        return WorldBatch(config, count, first)
    if _is_parallel(first):
        return GameList(config, count, lambda kwargs: make(kwargs, 1), first)
    if has_stages:
        return GameList(config, count, lambda kwargs: _alone(make(kwargs, 1)), _alone(first))
    if type(first) is SyncVectorEnv:
        return SoloBatch(EnvList(first.envs), config)
    if isinstance(first, VectorEnv):
        return SoloBatch(NativeVector(first), config)
    return SoloBatch(EnvList([first, *(make(arguments, 1) for _ in range(count - 1))]), config)


def _is_parallel(env: Any) -> bool:
    """There, the spaces are functions of an agent."""
    return callable(getattr(env, "observation_space", None))


def _alone(env: Any) -> SoloGame:
    if isinstance(env, VectorEnv):
        raise UserError(
            "curriculum.stages: each game has its own stage, which a vector environment cannot "
            "give it. Have the factory return one environment."
        )
    return SoloGame(env)
