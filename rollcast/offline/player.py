"""A stored or scripted policy, together with the environment that it is to play."""

import contextlib
import sys
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from rollcast import settings
from rollcast.actors.policies import Policy
from rollcast.actors.scripted import ScriptedPolicy
from rollcast.actors.startup import network_policy_type
from rollcast.broker.admission import game_for
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.emulators.environments import game_of
from rollcast.emulators.pool import FilmablePool
from rollcast.emulators.simulator_pool import SimulatorPool
from rollcast.shared.artefact import Artefact
from rollcast.shared.config import layers
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError
from rollcast.shared.games import files
from rollcast.shared.games.files import GameFiles
from rollcast.shared.meter import Meter
from rollcast.shared.spec import Spec


@dataclass(frozen=True)
class Stage:
    """What is to be played."""

    config: Config
    game: GameFiles | None

    @classmethod
    def of(cls, source: str | None, env: str | None, overrides: Iterable[str]) -> "Stage":
        """`source` is a run directory, a config or a recipe."""
        flags = settings.Flags(env=env)
        if source and RunDirectory(source).holds_run:
            directory = RunDirectory.existing(source)
            changes = settings.changes_of(None, flags, overrides)
            config = layers.resolve(layers.beneath(directory.config(), changes), changes)
            return cls(config, game_for(directory, config))
        if not (source or env):
            raise UserError("Say what is to be played: --env, a config or a run directory.")
        config = layers.resolve(settings.changes_of(source, flags, overrides))
        return cls(config, files.load(config.android.profile) if config.env.is_android else None)


@dataclass(frozen=True)
class Player:
    stage: Stage
    policies: dict[str, Artefact] | str  # or a script's import path

    @classmethod
    def of(
        cls,
        source: str | None,
        env: str | None,
        overrides: Iterable[str],
        checkpoint: str,
        scripted: str | None,
    ) -> "Player":
        """`source` is a run directory. For a script it may also be a config or a recipe."""
        if scripted:
            return cls(Stage.of(source, env, overrides), scripted)
        if source is None:
            raise UserError("Name a run directory, or give --scripted and --env.")
        directory = RunDirectory.existing(source)
        return cls(Stage.of(source, env, overrides), directory.artefacts(checkpoint))

    @contextlib.asynccontextmanager
    async def ready(
        self, seed: int, episodes: int, *, renders: bool = False
    ) -> AsyncIterator[tuple[FilmablePool, dict[str, Policy]]]:
        config = self.stage.config
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # users' code may print
            if self.stage.game:
                game = game_of(self.stage.game, config)
                from rollcast.offline.devices import own_devices

                policies = await self._policies_for(game.spec)
                count = 1 if renders else episodes
                pool: FilmablePool = await stack.enter_async_context(
                    own_devices(game, config.android, count, seed)
                )
            else:
                pool = SimulatorPool(config.env, 1, seed, Meter(), renders=renders)
                stack.push_async_callback(pool.close)
                await pool.open()
                policies = await self._policies_for(pool.spec)
            yield pool, policies

    async def _policies_for(self, spec: Spec) -> dict[str, Policy]:
        if isinstance(self.policies, str):
            return {name: ScriptedPolicy(self.policies, own) for name, own in spec.policies.items()}
        known = {name: each.blueprint.spec for name, each in self.policies.items()}
        Spec(policies=known).require_same(spec)
        network_policy = await network_policy_type()
        return {name: network_policy(artefact) for name, artefact in self.policies.items()}
