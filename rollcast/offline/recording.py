"""Saves episodes as demonstrations: a policy's, or a person's on a device."""

import contextlib
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from rollcast.actors.demo_recording import whole_episodes
from rollcast.emulators.environments import game_of
from rollcast.offline.eval_setup import EvalEnvironment, EvalSetup
from rollcast.shared.data import controls, demonstrations
from rollcast.shared.data.spec import PolicySpec, Spec
from rollcast.shared.errors import UserError
from rollcast.shared.outputs import add_file
from rollcast.shared.records import Array

Destination = Path | str  # a folder to add files to, or the id of a new Minari dataset


async def record(setup: EvalSetup, episodes: int, seed: int, to: Destination) -> list[float]:
    """Returns each new episode's return."""
    if isinstance(to, Path):  # so that recording again adds new episodes, and not the same ones
        seed += sum(1 for _ in to.glob("*.npz"))
    # Episodes are kept as they end, so many at once would favour short ones. Devices are slow.
    num_envs = episodes if setup.environment.game else 1
    async with setup.ready(seed, num_envs) as session:
        pool, (_, policies, opponent_fn) = session.pool, session.contests[0]
        played = whole_episodes(
            pool, policies, opponent_fn, setup.environment.config.eval.max_episode_steps
        )
        returns = []
        with _writing(to, setup.environment, pool.spec) as add:
            async with contextlib.aclosing(played):
                for _ in range(episodes):
                    add(rows := await anext(played))
                    returns.append(float(rows["reward"].sum(dtype=float)))
    return returns


def record_person(environment: EvalEnvironment, episodes: int, to: Destination) -> list[float]:
    """It ends early if the person does."""
    if environment.game is None:
        raise UserError("--human records on Android. Name a recipe or a config for a game.")
    game = game_of(environment.game, environment.config)
    from rollcast.emulators.android.teleop.human import human_episodes

    returns = []
    with _writing(to, environment, game.spec) as add:
        played = human_episodes(game, environment.config.android)
        with contextlib.closing(played), contextlib.suppress(KeyboardInterrupt):
            for rows in islice(played, episodes):
                add(rows)
                returns.append(float(rows["reward"].sum(dtype=float)))
    return returns


def _writing(
    to: Destination, environment: EvalEnvironment, spec: Spec
) -> contextlib.AbstractContextManager[Callable[[Array], None]]:
    """A destination that will not do is refused before anything is played."""
    _, own = spec.only("Recording")
    if isinstance(to, Path):
        return contextlib.nullcontext(_Folder(to, environment, own).add)
    from rollcast.offline import minari_writer

    return minari_writer.writing(to, own, environment.config)


class _Folder:
    def __init__(self, folder: Path, environment: EvalEnvironment, spec: PolicySpec) -> None:
        self._folder, self._spec = folder, spec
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
