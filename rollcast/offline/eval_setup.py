"""Stored or scripted policies, together with the environment that they are to play."""

import contextlib
import sys
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rollcast import settings
from rollcast.actors.env_loop import OpponentFn
from rollcast.actors.multi_agent import seating
from rollcast.actors.multi_agent.openings import with_random_openings
from rollcast.actors.multi_agent.opponents import Opponents, evaluation_opponents
from rollcast.actors.policies.base import Policy
from rollcast.actors.policies.loading import trained
from rollcast.actors.policies.scripted import scripted
from rollcast.actors.startup import load_torch
from rollcast.broker.control_order import require_playable
from rollcast.broker.validation import game_for
from rollcast.emulators.environments import game_of, tabs_of
from rollcast.emulators.opening import can_share_generator
from rollcast.emulators.pool import FilmablePool
from rollcast.emulators.simulator.pool import SimulatorPool
from rollcast.offline import eval_opponents
from rollcast.offline.eval_opponents import HUMAN, player_of
from rollcast.offline.person import Person
from rollcast.shared import seeds
from rollcast.shared.android_profiles import files
from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.config import layers
from rollcast.shared.config.env_kinds import Browser
from rollcast.shared.config.schema import Config
from rollcast.shared.config.teams import Player
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import Selection, select
from rollcast.shared.telemetry.meter import Meter


@dataclass(frozen=True)
class EvalEnvironment:
    """The environment to play in: its config, any Android profile, and any run directory."""

    config: Config
    game: GameFiles | None
    run: RunDirectory | None

    @classmethod
    def of(cls, source: str | None, env: str | None, overrides: Iterable[str]) -> "EvalEnvironment":
        """`source` is a run directory, a config or a recipe."""
        flags = settings.Flags(env=env)
        if source and RunDirectory(source).holds_run:
            directory = RunDirectory.existing(source)
            changes = settings.changes_of(None, flags, overrides)
            config = layers.resolve(layers.beneath(directory.config(), changes), changes)
            return cls(config, game_for(directory, config), directory)
        if not (source or env):
            raise UserError("Say what is to be played: --env, a config or a run directory.")
        config = layers.resolve(settings.changes_of(source, flags, overrides))
        game = files.load(config.android.profile) if config.env_kind.has_game_profile else None
        return cls(config, game, None)

    @contextlib.asynccontextmanager
    async def pool(self, seed: int, num_envs: int, renders: bool) -> AsyncIterator[FilmablePool]:
        config = self.config
        if self.game:
            game = game_of(self.game, config)
            from rollcast.emulators.android.standalone_pool import standalone_pool

            async with standalone_pool(game, config.android, num_envs, seed) as devices:
                yield devices
        elif isinstance(config.env_kind, Browser):
            async with tabs_of(config, seed) as tabs:
                print(f"Waiting for a tab at {config.browser.address}.", file=sys.stderr)
                yield tabs
        else:
            # With one agent, a seed's episodes are those of a loop over one environment.
            spec = self.run.identity().spec if self.run else None
            has_sides = bool(config.policies or config.curriculum.stages or (spec and spec.seats))
            count = min(num_envs, config.actors.envs) if has_sides else 1
            if shares_generator := not has_sides and can_share_generator(config):
                count = config.env_kind.envs_to_play(num_envs)
            async with SimulatorPool(
                config, count, seed, Meter(), renders=renders, shares_generator=shares_generator
            ) as pool:
                yield pool


class Contest(NamedTuple):
    """The games against one opponent of a turn-based game, or else all the games."""

    opponent: Player | None
    policies: dict[str, Policy]
    opponent_fn: OpponentFn


class EvalSession(NamedTuple):
    pool: FilmablePool
    contests: list[Contest]
    person: Person | None = None


@dataclass(frozen=True)
class EvalSetup:
    """An environment and its players. Sides not in `opponents` are played as in `eval.stage`."""

    environment: EvalEnvironment
    policies: dict[str, Artefact] | str  # or a script's import path
    opponents: Mapping[str, Player]
    taken: Selection | None = None  # what `policies` are, if they are a run's
    against: Sequence[Player] = ()  # in a turn-based game, in place of the usual opponents

    @classmethod
    def of(
        cls,
        source: str | None,
        env: str | None,
        overrides: Iterable[str],
        checkpoint: str | None,
        script: str | None,
        plays: Sequence[str] = (),
        against: Sequence[str] = (),
    ) -> "EvalSetup":
        """`source` is a run directory. With a script or `plays`, it may be a config or a recipe."""
        opponents = eval_opponents.parse(plays)
        rivals = [player_of(each, "--against") for each in against]
        if script or (opponents and not (source and RunDirectory(source).holds_run)):
            environment = EvalEnvironment.of(source, env, overrides)
            return cls(environment, script or {}, opponents, None, rivals)
        if source is None:
            raise UserError("Name a run directory, or give --scripted and --env.")
        directory = RunDirectory.existing(source)
        environment = EvalEnvironment.of(source, env, overrides)
        require_playable(directory, environment.config, environment.game)
        taken = select(directory, checkpoint)
        return cls(environment, taken.artefacts, opponents, taken, rivals)

    @contextlib.asynccontextmanager
    async def ready(
        self, seed: int, num_envs: int, *, renders: bool = False
    ) -> AsyncIterator[EvalSession]:
        """Open the environment and load the players, for up to `num_envs` games at once."""
        config = self.environment.config
        random = np.random.default_rng(seeds.derive(seed, "players"))
        with contextlib.redirect_stdout(sys.stderr):  # users' code may print
            has_person = HUMAN in (*self.opponents.values(), *self.against)
            async with self.environment.pool(seed, 1 if has_person else num_envs, renders) as pool:
                person = Person(pool) if has_person else None
                policies = await self._own_policies(pool.spec, random)
                contests = [
                    await self._contest(opponent, lineups, pool.spec, policies, person, random)
                    for opponent, lineups in self._lineups(pool.spec, policies).items()
                ]
                pool.set_stage_weights(StageWeights.only(config.eval_stage))
                yield EvalSession(pool, contests, person)

    def _lineups(
        self, spec: Spec, policies: Mapping[str, Policy]
    ) -> dict[Player | None, list[seating.Lineup]]:
        environment = self.environment
        given = evaluation_opponents(environment.config, policies) | dict(self.opponents)
        given = eval_opponents.named_fully(given, spec)
        usual = [seating.AT_RANDOM, *([seating.PAST_SELVES] if self._has_past(spec) else [])]
        lineups = seating.in_evaluation(spec, given, self.against or usual)
        if self.against and None in lineups:
            raise UserError(
                "--against is for a turn-based game in which the policy can take several seats. "
                "Give a side or a seat its player with --play."
            )
        return lineups

    def _has_past(self, spec: Spec) -> bool:
        """Of every policy. An early one lacks those that were still warming up."""
        run = self.environment.run
        kept = run.past.steps() if run and self.taken and spec.seats else []
        newest = run.past.load(kept[-1]) if run and kept else None
        return newest is not None and spec.policies.keys() <= newest.policies.keys()

    async def _contest(
        self,
        opponent: Player | None,
        lineups: list[seating.Lineup],
        spec: Spec,
        policies: dict[str, Policy],
        person: Person | None,
        random: np.random.Generator,
    ) -> Contest:
        for lineup in lineups:
            eval_opponents.require_players(lineup, spec, policies)
        seated = [pair for lineup in lineups for pair in lineup.items()]
        opponents = Opponents([lineups], spec, policies, random, person)
        run, config = self.environment.run, self.environment.config
        opponents.stored = await eval_opponents.stored(seated, spec, run, config, random)
        if person:
            return Contest(opponent, *person.watching(policies, opponents.always(0)))
        if spec.seats and seated and all(player.kind == "policy" for _, player in seated):
            return Contest(
                opponent, *with_random_openings(spec, policies, opponents.always(0), random)
            )
        return Contest(opponent, policies, opponents.always(0))

    async def _own_policies(self, spec: Spec, random: np.random.Generator) -> dict[str, Policy]:
        if isinstance(self.policies, str):
            path = self.policies
            return {
                n: scripted(path, own, random, "--scripted") for n, own in spec.policies.items()
            }
        if not self.policies:
            return {}
        spec.require_fit({n: each.architecture.spec for n, each in self.policies.items()})
        await load_torch()
        return {
            name: trained(artefact, self.environment.config.calf, random)
            for name, artefact in self.policies.items()
            if name in spec.policies
        }
