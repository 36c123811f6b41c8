"""Chooses settings with Optuna's TPE, and prunes trials that fall clearly behind."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from rollcast.shared.config.layers import Layer
from rollcast.sweep.axes import Axis, Range

_RANDOM_TRIALS = 6  # before the sampler has a model
_TRIALS_BEFORE_PRUNING = 3
_MARKS = 20  # trials are compared at each twentieth of their steps
_FIRST_MARK = 5
_LEADING_PERCENT = 25  # of finished trials, which the others must keep up with
_CLEAR_SHARE = 0.25
_ATTEMPTS_OF_TPE, _ATTEMPTS = 5, 300  # to find settings that have not been tried


class SearchTrial:
    def __init__(self, study: optuna.Study, trial: optuna.Trial, settings: Layer) -> None:
        self._study, self._trial, self.settings = study, trial, settings
        self._mark, self._highest = -1, -math.inf

    def report(self, curve: Iterable[tuple[float, float]]) -> None:
        """`curve` has the share of the run's steps, and the return, of each evaluation so far."""
        for share, mean_return in curve:
            if (mark := round(_MARKS * share)) > self._mark:
                self._mark, self._highest = mark, max(self._highest, mean_return)
                self._trial.report(mean_return, mark)

    def should_prune(self, standard_error: float) -> bool:
        """Until some trial has begun to learn, one is behind another only by chance.

        So Optuna's verdict stands only if the gap is large, both against the evaluation's own
        error and against all that the finished trials' returns have spanned.
        """
        if self._mark >= _MARKS or not self._trial.should_prune():
            return False
        finished = self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        curves = [each.intermediate_values for each in finished]
        peers = [curve[self._mark] for curve in curves if self._mark in curve]
        span = np.ptp([value for curve in curves for value in curve.values()])
        gap = np.percentile(peers, 100 - _LEADING_PERCENT) - self._highest
        return bool(gap > max(_CLEAR_SHARE * span, 2 * standard_error))

    def withdraw(self) -> None:
        self._study.tell(self._trial, state=TrialState.FAIL)  # which samplers leave out

    def conclude(self, score: float | None, *, is_pruned: bool) -> None:
        """With no score, and not pruned, it has failed."""
        if is_pruned or score is None:
            self._study.tell(self._trial, state=TrialState.PRUNED)  # so that its like are avoided
        else:
            self._study.tell(self._trial, score)


class Search:
    """Its study is in memory. A sweep that is continued tells it of the earlier trials again."""

    def __init__(self, axes: dict[str, Axis], seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._axes = axes
        self._tpe = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed % 2**32)
        self._random = optuna.samplers.RandomSampler(seed % 2**32)
        self._study = optuna.create_study(
            direction="maximize",
            sampler=self._tpe,
            pruner=optuna.pruners.PercentilePruner(
                _LEADING_PERCENT,
                n_startup_trials=_TRIALS_BEFORE_PRUNING,
                n_warmup_steps=_FIRST_MARK,
            ),
        )

    def ask_new(self, tried: Collection[Layer]) -> SearchTrial | None:
        """None if there seems to be nothing left. A trial's seeds would only repeat its result."""
        for attempt in range(_ATTEMPTS):
            self._study.sampler = self._tpe if attempt < _ATTEMPTS_OF_TPE else self._random
            if (trial := self.ask()).settings not in tried:
                return trial
            trial.withdraw()
        return None

    def ask(self, settings: Layer | None = None) -> SearchTrial:
        """A new trial, or one with those settings."""
        if settings:
            self._study.enqueue_trial(
                {key: _as_param(self._axes[key], value) for key, value in settings.items()}
            )
        trial = self._study.ask({key: _distribution(axis) for key, axis in self._axes.items()})
        chosen = {key: _as_value(axis, trial.params[key]) for key, axis in self._axes.items()}
        return SearchTrial(self._study, trial, chosen)


def _distribution(axis: Axis) -> BaseDistribution:
    """Choices go by their index, since Optuna's cannot be lists."""
    if not isinstance(axis, Range):
        return CategoricalDistribution(range(len(axis.values)))
    kind = IntDistribution if axis.is_whole else FloatDistribution
    low, high = axis.values
    return kind(low, high, log=axis.is_logarithmic)


def _as_param(axis: Axis, value: Any) -> Any:
    return value if isinstance(axis, Range) else axis.values.index(value)


def _as_value(axis: Axis, param: Any) -> Any:
    return axis.rounded(param) if isinstance(axis, Range) else axis.values[param]
