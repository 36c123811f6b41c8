"""Makes a config's environment, and the kind of batch that suits it."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from gymnasium.vector import SyncVectorEnv, VectorEnv

from rollcast.emulators import factories
from rollcast.emulators.adapters.base import EnvBatch, arguments_by_stage
from rollcast.emulators.adapters.gymnasium_envs import EnvList, NativeVector
from rollcast.emulators.adapters.normalizers import refuse_running_statistics
from rollcast.emulators.adapters.pettingzoo_aec import TurnBased
from rollcast.emulators.adapters.pettingzoo_parallel import GameList
from rollcast.emulators.adapters.single_agent import SoloBatch, SoloGame
from rollcast.emulators.factories import WORKER_ID, Factory
from rollcast.emulators.simulator.resources import Resources
from rollcast.emulators.worlds.registry import WORLDS
from rollcast.shared.code import fingerprint, user_code
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError

_DRAW_ONLY_IN_RESET = ("gymnasium.envs.classic_control.", "gymnasium.envs.mujoco.")


def open_batch(
    config: Config,
    count: int,
    *,
    renders: bool = False,
    shares_generator: bool = False,
    resources: Resources | None = None,
    source: object = None,
) -> EnvBatch:
    """Every environment that is made is added to `resources`, even if it is then refused.

    A `source` is a Python object to use in place of what `env.id` names. Set `shares_generator`
    only if `can_share_generator` holds.
    """
    arguments, has_stages = arguments_by_stage(config)[0], bool(config.curriculum.stages)
    # By what the actors step, so that checks, evaluations and films meet the same class.
    prefers_vector = config.actors.envs > 1 and not (has_stages or shares_generator)
    if source is None:
        factory = factories.find(config.env.id, renders=renders, prefers_vector=prefers_vector)
    else:
        factory = factories.of_object(source, prefers_vector=prefers_vector)
    resources = resources or Resources()
    is_numbered = factory.takes_worker_id and WORKER_ID not in arguments
    resources.wait_for_turn(config.env, is_numbered=is_numbered)
    make = partial(_make, factory, resources)
    first = make(arguments, 1 if has_stages else count)
    if not factories.is_env(first):
        raise UserError(f"env.id: {config.env.id} returned {first!r:.80}, not an environment.")
    if hasattr(first, "agent_iter"):
        return GameList(config, count, lambda kwargs: TurnBased(make(kwargs, 1)), TurnBased(first))
    if config.env.id in WORLDS:  # a user's factory may have changed one, so that is not batched
        from rollcast.emulators.worlds.world_batch import WorldBatch

        return WorldBatch(config, count, first)
    if _is_parallel(first):
        return GameList(config, count, lambda kwargs: make(kwargs, 1), first)
    if has_stages:
        return GameList(config, count, lambda kwargs: _alone(make(kwargs, 1)), _alone(first))
    if type(first) is SyncVectorEnv:
        return SoloBatch(EnvList(first.envs, config.env), config)
    if isinstance(first, VectorEnv):
        return SoloBatch(NativeVector(first, config.env), config)
    envs = [first, *(make(arguments, 1) for _ in range(count - 1))]
    return SoloBatch(EnvList(envs, config.env, shares_generator=shares_generator), config)


def can_share_generator(config: Config) -> bool:
    """Whether copies that share a generator play just the episodes that one would, in a loop."""
    spec = None if config.env.is_users_code else factories.spec_of(config.env.id)
    return spec is not None and str(spec.entry_point).startswith(_DRAW_ONLY_IN_RESET)


def fingerprint_of(config: Config, loaded: Iterable[str]) -> Fingerprint:
    """Of the code that `env.id` names. `loaded` are the modules that `open_batch` has imported."""
    source = config.env.id.rpartition(":")[0]
    return fingerprint.of_code(user_code.module(source, "env.id"), loaded) if source else {}


def _make(factory: Factory, resources: Resources, kwargs: dict[str, Any], count: int) -> Any:
    if factory.takes_worker_id:
        # A vector counts up from the number that it is given.
        copies = kwargs.get("num_envs", count) if factory.takes_count else 1
        if WORKER_ID not in kwargs:
            kwargs = kwargs | {WORKER_ID: resources.take_numbers(copies)}
        elif isinstance(kwargs[WORKER_ID], int):
            resources.reserve_numbers(kwargs[WORKER_ID], copies)
    env = factory(kwargs, count)
    resources.add(env)
    refuse_running_statistics(env)
    return env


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
