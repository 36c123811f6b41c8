"""A stored or scripted policy, together with the environment that it is to play."""

import contextlib
import sys
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from rollcast import settings
from rollcast.actors.policies import Policy
from rollcast.actors.scripted import ScriptedPolicy
from rollcast.actors.startup import network_policy_type
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.emulators.simulator_pool import SimulatorPool
from rollcast.shared.artefact import Artefact
from rollcast.shared.config import layers
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError
from rollcast.shared.meter import Meter
from rollcast.shared.spec import Spec


@dataclass(frozen=True)
class Player:
    config: Config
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
        flags = settings.Flags(env=env)
        if scripted and not (source and RunDirectory(source).holds_run):
            if not (source or env):
                raise UserError(
                    "Say what the script is to play: --env, a config or a run directory."
                )
            return cls(layers.resolve(settings.changes_of(source, flags, overrides)), scripted)
        if source is None:
            raise UserError("Name a run directory, or give --scripted and --env.")
        directory = RunDirectory.existing(source)
        changes = settings.changes_of(None, flags, overrides)
        config = layers.resolve(layers.beneath(directory.config(), changes), changes)
        return cls(config, scripted or directory.artefacts(checkpoint))

    @contextlib.asynccontextmanager
    async def ready(
        self, seed: int, *, renders: bool = False
    ) -> AsyncIterator[tuple[SimulatorPool, dict[str, Policy]]]:
        pool = SimulatorPool(self.config.env, 1, seed, Meter(), renders=renders)
        try:
            await pool.open()
            with contextlib.redirect_stdout(sys.stderr):  # users' code may print
                yield pool, await self._policies_for(pool.spec)
        finally:
            await pool.close()

    async def _policies_for(self, spec: Spec) -> dict[str, Policy]:
        if isinstance(self.policies, str):
            return {name: ScriptedPolicy(self.policies, own) for name, own in spec.policies.items()}
        known = {name: each.blueprint.spec for name, each in self.policies.items()}
        Spec(policies=known).require_same(spec)
        network_policy = await network_policy_type()
        return {name: network_policy(artefact) for name, artefact in self.policies.items()}
