"""Saves a policy's episodes as demonstrations."""

import contextlib
import itertools
from pathlib import Path

from rollcast.actors.recording import whole_episodes
from rollcast.offline.outputs import replacing
from rollcast.offline.player import Player
from rollcast.shared import demonstrations
from rollcast.shared.spec import DEFAULT_POLICY


async def record(player: Player, episodes: int, seed: int, folder: Path) -> list[float]:
    """Adds files to those that are there, and returns each new episode's return."""
    paths = (folder / f"episode-{number:05}.npz" for number in itertools.count())
    free = (path for path in paths if not path.exists())
    returns: list[float] = []
    # So that recording again adds new episodes, and not the same ones.
    seed += sum(1 for _ in folder.glob("*.npz"))
    async with player.ready(seed) as (pool, policies):
        played = whole_episodes(pool, policies, player.config.eval.max_episode_steps)
        async with contextlib.aclosing(played):
            for path in itertools.islice(free, episodes):
                with replacing(path, "--out") as draft:
                    rows = await anext(played)
                    draft.write_bytes(
                        demonstrations.encode(rows, pool.spec.policies[DEFAULT_POLICY])
                    )
                returns.append(float(rows["reward"].sum(dtype=float)))
    return returns
