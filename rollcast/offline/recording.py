"""Saves episodes as demonstrations: a policy's, or a person's on a device."""

import contextlib
import tempfile
from itertools import islice
from pathlib import Path

from rollcast.actors.demo_recording import whole_episodes
from rollcast.emulators.environments import game_of
from rollcast.offline.eval_setup import EvalEnvironment, EvalSetup
from rollcast.shared.data import controls, demonstrations
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.outputs import add_file
from rollcast.shared.records import Array


async def record(setup: EvalSetup, episodes: int, seed: int, folder: Path) -> list[float]:
    """Adds files to those that are there, and returns each new episode's return."""
    # So that recording again adds new episodes, and not the same ones.
    seed += sum(1 for _ in folder.glob("*.npz"))
    # Episodes are kept as they end, so many at once would favour short ones. Devices are slow.
    num_envs = episodes if setup.environment.game else 1
    async with setup.ready(seed, num_envs) as session:
        pool, (_, policies, opponent_fn) = session.pool, session.contests[0]
        writer = _Writer(folder, setup.environment, pool.spec)
        played = whole_episodes(
            pool, policies, opponent_fn, setup.environment.config.eval.max_episode_steps
        )
        async with contextlib.aclosing(played):
            for _ in range(episodes):
                writer.add(await anext(played))
    return writer.returns


def record_person(environment: EvalEnvironment, episodes: int, folder: Path) -> list[float]:
    """It ends early if the person does."""
    if environment.game is None:
        raise UserError("--human records on Android. Name a recipe or a config for a game.")
    game = game_of(environment.game, environment.config)
    from rollcast.emulators.android.teleop.human import human_episodes

    writer = _Writer(folder, environment, game.spec)
    played = human_episodes(game, environment.config.android)
    with contextlib.closing(played), contextlib.suppress(KeyboardInterrupt):
        for rows in islice(played, episodes):
            writer.add(rows)
    return writer.returns


class _Writer:
    """A folder that will not do is refused before anything is played."""

    def __init__(self, folder: Path, environment: EvalEnvironment, spec: Spec) -> None:
        self.returns: list[float] = []
        self._folder, self._spec = folder, spec.only("Recording")[1]
        self._origin = demonstrations.Origin(
            environment=Path(environment.config.env_kind.title).name,
            controls=controls.of(environment.config, environment.game),
        )
        try:
            demonstrations.require_alike(folder, self._spec, self._origin)
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except UserError as error:
            raise UserError(f"--out: {error} Nothing was added: choose another --out.") from None
        except OSError as error:
            raise UserError(f"--out: cannot write in {folder}: {error.strerror}.") from None

    def add(self, rows: Array) -> None:
        data = demonstrations.encode(rows, self._spec, self._origin)
        add_file(demonstrations.free_paths(self._folder), data, "--out")
        self.returns.append(float(rows["reward"].sum(dtype=float)))
