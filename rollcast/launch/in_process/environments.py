"""Makes a run's environments in this process: those that train, and those that evaluate."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rollcast.actors.evaluation_round import evaluation_seed
from rollcast.emulators.adapters.base import EnvBatch
from rollcast.emulators.local_pool import LocalPool
from rollcast.emulators.opening import fingerprint_of, open_batch
from rollcast.emulators.pool import Event
from rollcast.emulators.simulator.pool import Description
from rollcast.emulators.simulator.resources import Resources
from rollcast.launch.in_process.env_objects import EnvObject
from rollcast.launch.in_process.interrupts import Interrupts
from rollcast.launch.in_process.isolation import PrivateGenerators
from rollcast.shared import seeds
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError
from rollcast.shared.process import global_generators
from rollcast.shared.protocol.league import StageWeights


@dataclass(frozen=True)
class Environments:
    description: Description
    training: EnvBatch
    evaluation: EnvBatch | None  # None if no second copy can be made, or none is needed


@contextlib.contextmanager
def opened(config: Config, given: EnvObject | None) -> Iterator[Environments]:
    """All that it makes is closed afterwards. An instance that is `given` stays open."""
    source, kind = given.source if given else None, config.env_kind
    is_instance = given is not None and given.is_instance
    if is_instance and config.env.kwargs:
        raise UserError(
            "env.kwargs cannot be given to an environment that is already made. "
            "Leave them out, or pass its class."
        )
    with contextlib.ExitStack() as cleanup:
        resources = _DistinctEnvs(cleanup, closes=not is_instance)

        def make(count: int, seed: int) -> EnvBatch:
            with PrivateGenerators(seeds.derive(seed, "opening")):
                return open_batch(config, count, resources=resources, source=source)

        before = set(sys.modules)
        training = make(1 if is_instance else kind.envs_per_actor, config.seed)
        code = given.fingerprint() if given else fingerprint_of(config, sys.modules.keys() - before)
        if not config.env.realtime:  # a reset would move it
            training.reset(config.seed, StageWeights())  # to find mistakes before a run begins
        evaluation = None
        if config.eval.interval and kind.evaluated_by == "evaluator":
            with contextlib.suppress(_SameEnv):
                evaluation = make(kind.envs_per_evaluator, evaluation_seed(config))
        yield Environments(Description(training.spec, code, training.size), training, evaluation)


class InterruptiblePool(LocalPool):
    """Ctrl-C breaks into a step, however long that takes."""

    def __init__(self, batch: EnvBatch, seed: int, interrupts: Interrupts) -> None:
        super().__init__(batch, seed)
        self._interrupts = interrupts

    def reset(self, seed: int | None = None) -> None:
        if seed is not None:
            global_generators.seed(seed)
        super().reset(seed)

    async def poll(self) -> list[Event]:
        with self._interrupts.allowed():
            return await super().poll()


class _SameEnv(UserError):
    pass


class _DistinctEnvs(Resources):
    """An instance, or a function that always returns the same one, cannot stand for two copies."""

    def __init__(self, cleanup: contextlib.ExitStack, *, closes: bool) -> None:
        locks = cleanup.enter_context(contextlib.ExitStack())

        def keep(lock: int) -> None:
            locks.callback(os.close, lock)

        super().__init__(keep=keep)
        if closes:
            cleanup.callback(self.close)
        self._made: set[int] = set()

    def add(self, env: Any) -> None:
        if (identity := id(getattr(env, "unwrapped", env))) in self._made:
            raise _SameEnv(
                "env: actors.envs or the curriculum's kwargs call for several environments, and "
                "there is only one. Pass a class or a function that makes a new one each time."
            )
        self._made.add(identity)
        super().add(env)
