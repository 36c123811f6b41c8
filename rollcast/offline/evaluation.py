"""Scores a policy, and films it if asked."""

import contextlib
from pathlib import Path
from statistics import fmean, pstdev

from rollcast.actors.scoring import play
from rollcast.offline.player import Player
from rollcast.shared.errors import extra
from rollcast.shared.records import Record
from rollcast.shared.rows import Episode, mean_figures
from rollcast.shared.stopwatch import Stopwatch
from rollcast.summary import aligned


class Score(Record):
    mean_return: float
    std_return: float
    returns: list[float]
    mean_length: float
    lengths: list[int]
    info: dict[str, float]  # the mean of each figure, over the episodes that ended with it

    @classmethod
    def of(cls, episodes: list[Episode]) -> "Score":
        returns, lengths = [each.score for each in episodes], [each.length for each in episodes]
        return cls(
            mean_return=fmean(returns),
            std_return=pstdev(returns),
            returns=returns,
            mean_length=fmean(lengths),
            lengths=lengths,
            info=mean_figures(episodes),
        )

    def as_text(self, policy: str) -> str:
        heading = (
            f"Return {self.mean_return:.5g} ± {self.std_return:.3g} over {len(self.returns)} "
            f"episodes (from {min(self.returns):.5g} to {max(self.returns):.5g}), "
            f"with the {policy} policy."
        )
        means = {"length": self.mean_length} | {f"info.{n}": v for n, v in self.info.items()}
        return f"{heading}\n{aligned([(f'Mean {name}', f'{v:.5g}') for name, v in means.items()])}"


async def evaluate(player: Player, episodes: int, seed: int, video: Path | None) -> Score:
    """The environment is seeded once, at its first reset."""
    async with contextlib.AsyncExitStack() as stack:
        if video:
            with extra("video", "--video"):
                from rollcast.offline.video import filming
            add_frame = stack.enter_context(filming(video))
        ready = player.ready(seed, episodes, renders=bool(video))
        pool, policies = await stack.enter_async_context(ready)

        async def film() -> None:
            if picture := await pool.render():
                add_frame(picture)

        played = await play(
            pool,
            policies,
            Stopwatch(),
            episodes=episodes,
            seed=seed,
            max_steps=player.stage.config.eval.max_episode_steps,
            after_step=film if video else None,
        )
    return Score.of(played)
