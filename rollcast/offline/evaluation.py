"""Scores policies, and films them if asked."""

import contextlib
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from rollcast.actors.env_loop import OpponentFn
from rollcast.actors.evaluation import Crashes, play
from rollcast.actors.multi_agent import seating
from rollcast.actors.multi_agent.match import Match
from rollcast.actors.policies.base import Policy
from rollcast.actors.shield.goal import goals_of
from rollcast.offline.eval_setup import EvalSetup
from rollcast.offline.person import Person, Resigned
from rollcast.reporting.summary import aligned, of_matchups
from rollcast.shared import seeds
from rollcast.shared.config.teams import Player
from rollcast.shared.data.rows import Episode, mean_info
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import RunFailed, extra
from rollcast.shared.process import global_generators
from rollcast.shared.protocol.league import Matchup
from rollcast.shared.records import Record
from rollcast.shared.telemetry.stopwatch import Stopwatch

_Z = 1.96  # for 95%


class ReturnStatistics(Record):
    """The means are None if no episode could be finished."""

    mean_return: float | None = None
    std_return: float | None = None
    returns: list[float]
    mean_length: float | None = None
    lengths: list[int]
    info: dict[str, float]  # each key's mean, over the episodes that had it


class SideScore(ReturnStatistics):
    """A game that gave the side no outcome is a draw, if any other gave it one."""

    wins: int | None = None
    draws: int | None = None
    losses: int | None = None
    win_rate: float | None = None
    win_rate_interval: tuple[float, float] | None = None


class Score(ReturnStatistics):
    """Over the sides that learn, and then for each side."""

    games: int
    policies: dict[str, SideScore]
    matchups: list[Matchup] = []  # of a turn-based game. The rest is against the first opponent.
    crashes: int = 0  # games that the environment spoilt, which are not among `games`
    last_crash: str | None = None
    cut_off: int = 0  # of `games`, those that reached `eval.max_episode_steps` without an end
    checkpoint: str | None = None  # which of a run's policies played, if any did
    checkpoint_steps: int | None = None

    @classmethod
    def of(
        cls, played: Mapping[Player | None, list[Match]], spec: Spec, crashes: Crashes
    ) -> "Score":
        """`played` has the games against each opponent that has taken turns in the seats."""
        opponent, matches = next(iter(played.items()))
        episodes = [
            e for match in matches for e in (match.own_episodes if opponent else match.episodes)
        ]
        policies = {
            side: SideScore(
                **_returns(own),
                **_wins([m for m in matches if not (opponent and side in m.opponents)], side),
            )
            for side in spec.roles
            if (own := [each for each in episodes if each.policy == side])
        }
        learning = [each for each in episodes if each.policy in spec.policies]
        return cls(
            **_returns(learning or episodes),
            games=len(matches),
            policies=policies,
            matchups=seating.matchups(played),
            crashes=crashes.count,
            last_crash=crashes.last_cause,
            cut_off=sum(not match.is_whole for match in matches),
        )

    def require_no_crash(self) -> None:
        """A score without the episodes that crashed is not the policy's."""
        if self.crashes:
            raise RunFailed(Crashes(self.crashes, self.last_crash).in_words())

    def as_text(self, policy: str) -> str:
        """`policy` says which of a run's policies played, and is empty if none did."""
        text = self._summary(policy) if self.games else "No episode could be finished."
        if self.cut_off:
            text += f"\nCut off at eval.max_episode_steps, with no end: {self.cut_off} episodes"
        return f"{text}\nCrashed or hung: {self.crashes} episodes" if self.crashes else text

    def _summary(self, policy: str) -> str:
        if self.matchups:
            mean, opponent = self.mean_return or 0, self.matchups[0].opponent
            heading = (
                f"Return {mean:.5g} against {opponent}, with {policy or 'the scripted policy'}."
            )
            return f"{heading}\n{of_matchups(self.matchups)}"
        if len(self.returns) != self.games or any(
            s.wins is not None for s in self.policies.values()
        ):
            whose = f", with {policy}" if policy else ""
            return f"{self.games} games{whose}. Intervals are 95%.\n{self._table()}"
        heading = (
            f"Return {self.mean_return:.5g} ± {self.std_return:.3g} over {len(self.returns)} "
            f"episodes (from {min(self.returns):.5g} to {max(self.returns):.5g}), "
            f"with {policy or 'the scripted policy'}."
        )
        means = {"length": self.mean_length} | {f"info.{n}": v for n, v in self.info.items()}
        return f"{heading}\n{aligned([(f'Mean {name}', f'{v:.5g}') for name, v in means.items()])}"

    def _table(self) -> str:
        columns = {side: _column(own) for side, own in self.policies.items()}
        names = dict.fromkeys(name for column in columns.values() for name in column)
        rows = [(name, *(column.get(name, "") for column in columns.values())) for name in names]
        return aligned([("", *columns), *rows])


def wilson_interval(wins: int, games: int) -> tuple[float, float]:
    """Unlike the normal approximation, it holds for few games, and near 0 and 1."""
    centre = (wins + _Z**2 / 2) / (games + _Z**2)
    radius = _Z * math.sqrt(wins * (games - wins) / games + _Z**2 / 4) / (games + _Z**2)
    return max(0.0, centre - radius), min(1.0, centre + radius)


def _returns(episodes: Sequence[Episode]) -> dict[str, Any]:
    returns, lengths = (
        [each.episode_return for each in episodes],
        [each.length for each in episodes],
    )
    if not episodes:
        return {"returns": [], "lengths": [], "info": {}}
    return {
        "mean_return": fmean(returns),
        "std_return": pstdev(returns),
        "returns": returns,
        "mean_length": fmean(lengths),
        "lengths": lengths,
        "info": mean_info(episodes),
    }


def _wins(matches: Sequence[Match], side: str) -> dict[str, Any]:
    outcomes = [match.outcomes.get(side) for match in matches]
    if all(outcome is None for outcome in outcomes):
        return {}
    wins, losses, games = outcomes.count(1), outcomes.count(-1), len(outcomes)
    counts = {"wins": wins, "draws": games - wins - losses, "losses": losses}
    return counts | {"win_rate": wins / games, "win_rate_interval": wilson_interval(wins, games)}


def _column(score: SideScore) -> dict[str, str]:
    column = {}
    if score.win_rate is not None and score.win_rate_interval:
        low, high = score.win_rate_interval
        column["Win rate"] = f"{score.win_rate:.1%} ({low:.1%} to {high:.1%})"
        column["Won, drawn, lost"] = f"{score.wins}, {score.draws}, {score.losses}"
    column["Return"] = f"{score.mean_return:.5g} ± {score.std_return:.3g}"
    column["Mean length"] = f"{score.mean_length:.5g}"
    return column | {f"Mean info.{name}": f"{mean:.5g}" for name, mean in score.info.items()}


async def evaluate(setup: EvalSetup, games: int, seed: int, video: Path | None) -> Score:
    """The environment is seeded once, at its first reset."""
    global_generators.seed(seeds.derive(seed, "scripts"))
    async with contextlib.AsyncExitStack() as stack:
        if video:
            with extra("video", "--video"):
                from rollcast.offline.video import filming
            add_frame = stack.enter_context(filming(video))
        ready = setup.ready(seed, 1 if video else games, renders=bool(video))
        pool, contests, person = await stack.enter_async_context(ready)

        async def after_step() -> None:
            if video and (picture := await pool.render()):
                add_frame(picture)
            if person:
                await person.look()

        crashes, config = Crashes(), setup.environment.config
        play_out = partial(
            play,
            pool,
            stopwatch=Stopwatch(),
            max_steps=config.eval.max_episode_steps,
            goals=goals_of(config, pool.spec),
            after_step=after_step,
            crashes=crashes,
        )
        play_all = partial(_with_person, person, play_out) if person else play_out
        played = {
            opponent: await play_all(policies, opponent_fn=opponent_fn, games=games, seed=seed)
            for opponent, policies, opponent_fn in contests
        }
    score = Score.of(played, pool.spec, crashes)
    if taken := setup.taken:
        score.checkpoint, score.checkpoint_steps = taken.checkpoint, taken.env_steps
    return score


async def _with_person(
    person: Person,
    play_out: Callable[..., Awaitable[list[Match]]],
    policies: Mapping[str, Policy],
    *,
    opponent_fn: OpponentFn,
    games: int,
    seed: int,
) -> list[Match]:
    """One game at a time, so that each ends with its result, and they may leave at any point."""
    matches: list[Match] = []
    with contextlib.suppress(Resigned):
        for game in range(games):
            seated = partial(lambda opponents, stage: opponents, opponent_fn(0))
            for match in await play_out(policies, opponent_fn=seated, games=1, seed=seed + game):
                person.hear_of(match)
                matches.append(match)
    return matches
