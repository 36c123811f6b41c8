"""Saves episodes as demonstrations: a policy's, or a person's on a device."""

import contextlib
from itertools import islice
from pathlib import Path

from rollcast.actors.recording import whole_episodes
from rollcast.emulators.environments import game_of
from rollcast.offline.fixture import Fixture, Venue
from rollcast.outputs import replacing
from rollcast.shared import demonstrations
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array
from rollcast.shared.spec import Spec


async def record(fixture: Fixture, episodes: int, seed: int, folder: Path) -> list[float]:
    """Adds files to those that are there, and returns each new episode's return."""
    returns: list[float] = []
    # So that recording again adds new episodes, and not the same ones.
    seed += sum(1 for _ in folder.glob("*.npz"))
    # Episodes are kept as they end, so many at once would favour short ones. Devices are slow.
    places = episodes if fixture.venue.game else 1
    async with fixture.ready(seed, places) as (pool, policies, cast):
        played = whole_episodes(pool, policies, cast, fixture.venue.config.eval.max_episode_steps)
        async with contextlib.aclosing(played):
            for path in islice(demonstrations.free_paths(folder), episodes):
                with replacing(path, "--out") as draft:
                    returns.append(_write(await anext(played), pool.spec, draft))
    return returns


def record_person(venue: Venue, episodes: int, folder: Path) -> list[float]:
    """It ends early if the person does."""
    if venue.game is None:
        raise UserError("--human records on Android. Name a recipe or a config for a game.")
    game = game_of(venue.game, venue.config)
    from rollcast.offline.human import episodes_of_a_person

    returns: list[float] = []
    played = episodes_of_a_person(game, venue.config.android)
    with contextlib.closing(played), contextlib.suppress(StopIteration, KeyboardInterrupt):
        for path in islice(demonstrations.free_paths(folder), episodes):
            with replacing(path, "--out") as draft:
                returns.append(_write(next(played), game.spec, draft))
    return returns


def _write(rows: Array, spec: Spec, path: Path) -> float:
    path.write_bytes(demonstrations.encode(rows, spec.only("Recording")[1]))
    return float(rows["reward"].sum(dtype=float))
