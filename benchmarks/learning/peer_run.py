"""Trains and scores one seed of Stable-Baselines3, whose clock is stopped while it is evaluated."""

import copy
import functools
import math
import time
from typing import Any

import gymnasium

from benchmarks import peers
from benchmarks.learning.results import Job, Outcome, Point, RunFailed
from benchmarks.learning.rows import Row
from rollcast.shared.config.schema import EvalSettings

_SCORING_SEED = 0  # that of `rollcast eval`
_CURVE_SEED = 1_000  # so the best policy is not chosen on the episodes that score it


def measure(job: Job, threads: int | None) -> Outcome:
    """Without `threads`, short trials find the best count."""
    assert job.row.peer
    make = functools.partial(job.row.peer.make, job.row.env)
    try:
        threads = threads or peers.best_threads(peers.SB3, make)
        outcome = peers.afresh(threads, _train, job.row, job.seed)
    except Exception as error:
        raise RunFailed(f"{type(error).__name__}: {error}") from error
    return outcome.model_copy(update={"threads": threads})


def _train(row: Row, seed: int) -> Outcome:
    peer, steps = row.peer, row.steps
    assert peer
    assert steps
    started = time.monotonic()  # so the peer has Python, NumPy and Gymnasium for nothing
    model = peer.make(row.env, peers.SB3, seed)
    evaluator = _Evaluator(model, started)
    interval = max(min(EvalSettings().interval, steps // 10), steps // 50)
    is_cut_short = peer.tuned_steps > steps

    def goes_on(*_: object) -> bool:
        if model.num_timesteps >= steps:
            return not is_cut_short
        if model.num_timesteps >= interval * (len(evaluator.curve) + 1):
            evaluator.evaluate()
        return True

    model.learn(max(steps, peer.tuned_steps), callback=goes_on)
    evaluator.evaluate()
    return Outcome(
        curve=evaluator.curve,
        final_return=evaluator.score_latest(row.episodes),
        best_return=evaluator.score_best(row.episodes),
        steps=model.num_timesteps,
        seconds=evaluator.curve[-1].seconds,
    )


class _Evaluator:
    def __init__(self, model: Any, started: float) -> None:
        self._model = model
        self._started = started
        self._paused_seconds = 0.0
        self._best_return = -math.inf
        self._best: tuple[Any, Any] | None = None  # weights, and the normaliser that they go with
        self.curve: list[Point] = []

    def evaluate(self) -> None:
        paused, model = time.monotonic(), self._model
        normalizer = model.get_vec_normalize_env()
        seed = _CURVE_SEED + len(self.curve)
        mean_return = self._play(normalizer, EvalSettings().episodes, seed)
        seconds = paused - self._started - self._paused_seconds
        self.curve.append(Point(model.num_timesteps, round(seconds, 1), mean_return))
        if mean_return >= self._best_return:
            self._best_return = mean_return
            self._best = copy.deepcopy((model.policy.state_dict(), normalizer))
        self._paused_seconds += time.monotonic() - paused

    def score_latest(self, episodes: int) -> float:
        return self._play(self._model.get_vec_normalize_env(), episodes, _SCORING_SEED)

    def score_best(self, episodes: int) -> float | None:
        """This replaces the model's weights, so it comes last."""
        if self._best is None:
            return None
        weights, normalizer = self._best
        self._model.policy.load_state_dict(weights)
        return self._play(normalizer, episodes, _SCORING_SEED)

    def _play(self, normalizer: Any, episodes: int, seed: int) -> float:
        """The mean return of deterministic actions, in the environment's own units."""
        total = 0.0
        with gymnasium.make(self._model.get_env().get_attr("spec")[0].id) as env:
            for episode in range(episodes):
                observation, _ = env.reset(seed=None if episode else seed)
                is_over = False
                while not is_over:
                    seen = normalizer.normalize_obs(observation) if normalizer else observation
                    action, _ = self._model.predict(seen, deterministic=True)
                    observation, reward, terminated, truncated, _ = env.step(action[()])
                    total += float(reward)
                    is_over = terminated or truncated
        return total / episodes
