"""Decides what is likely to keep a policy from learning."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, pstdev
from typing import NamedTuple

from rollcast.shared.config.algo_settings import OffPolicySettings, SacSettings
from rollcast.shared.config.schema import ENDLESS_EPISODES_CURE, Config
from rollcast.shared.data.spaces import Leaf
from rollcast.shared.protocol.status import Cause, Diagnosis, Evaluation, RandomReturn

NEAR_A_BOUND = 0.8  # for an action in [-1, 1]

_FEWEST_STEPS = 200
_STEPS_TO_JUDGE_DATA, _STEPS_TO_JUDGE_LEARNING = 5_000, 25_000  # or a share of a shorter run
_LONG_EPISODE = 5_000  # steps
_MOST_ACTIONS = 0.9
_COLLAPSED_SHARE = 0.02  # of the entropy of uniform choices
_COLLAPSED_ENTROPY = math.log(0.01 * math.sqrt(2 * math.pi * math.e))  # of a Gaussian, σ = 0.01
_FEW_SKIPS = 20
_SIGNIFICANT = 2.0  # standard errors


class Rewards(NamedTuple):
    """Of the transitions in replay."""

    steps: int
    low: float
    high: float
    mean_size: float
    terminations: int


class Comparison(NamedTuple):
    """An evaluation, and the returns of the training episodes that had just ended."""

    evaluation: Evaluation
    training: Sequence[float]


@dataclass(frozen=True)
class Evidence:
    """What the broker knows of one policy."""

    config: Config
    action: Leaf
    env_steps: int
    warmup_steps: int  # of the run's, before the policy first changes
    rewards: Rewards
    constant_arrays: Sequence[str] = ()  # of the observation
    arrays: int = 1
    share_at_bounds: float = 0.0  # of the latest actions' numbers
    has_ended: bool = True  # whether any episode has
    longest_episode: int = 0  # of those under way
    episode_length: float | None = None  # the mean of recent ones
    recent_returns: Sequence[float] = ()
    random: RandomReturn | None = None
    evaluation: Evaluation | None = None
    comparisons: Sequence[Comparison] = ()  # the latest, where both had the same opponents
    updates: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # applied and skipped
    metrics: Mapping[str, float] = field(default_factory=dict)  # its learners' latest

    @property
    def has_data(self) -> bool:
        enough = min(self.config.steps / 4, _STEPS_TO_JUDGE_DATA)
        return self.rewards.steps >= _FEWEST_STEPS and self.env_steps >= enough

    @property
    def beats_random(self) -> bool:
        if (random := self.random) is None:
            return False
        scores = [(fmean(own), len(own))] if (own := self.recent_returns) else []
        if self.evaluation and self.evaluation.episodes:
            scores.append((self.evaluation.mean_return, self.evaluation.episodes))
        noise = _SIGNIFICANT * random.std_return
        return any(
            mean - random.mean_return > noise * math.sqrt(1 / count + 1 / random.episodes)
            for mean, count in scores
        )

    @property
    def is_stuck(self) -> bool:
        """A good policy may act at its bounds, or with no doubt, so those alone show no fault."""
        wait = min((self.config.steps - self.warmup_steps) / 2, _STEPS_TO_JUDGE_LEARNING)
        has_had_time = self.env_steps >= self.warmup_steps + max(wait, _FEWEST_STEPS)
        return has_had_time and self.random is not None and not self.beats_random


Finding = tuple[str, str] | None  # the evidence, and what to try


def _constant_reward(seen: Evidence) -> Finding:
    rewards, random = seen.rewards, seen.random
    if not seen.has_data or rewards.low < rewards.high or seen.beats_random:
        return None
    # A reward for each step that is survived does teach, if episodes end at different times.
    ends_alike = random is not None and random.episodes > 1 and random.std_return == 0
    # So may it if the episodes that did so have left replay, which only a baseline can rule out.
    may_have_learnt = random is None and seen.has_ended
    if rewards.low and (may_have_learnt or (rewards.terminations and not ends_alike)):
        return None
    never = "" if rewards.terminations or not rewards.low else ", and no episode has terminated"
    return (
        f"The reward never varies: all {rewards.steps:,} in replay are {rewards.low:g}{never}.",
        "Check the reward that `step` returns, and that failure sets `terminated`. If success is "
        "only rare, reward progress towards it, or give --demos.",
    )


def _endless_episodes(seen: Evidence) -> Finding:
    if seen.has_ended or seen.longest_episode < _LONG_EPISODE:
        return None
    return (
        f"No episode has ever ended, and one has gone on for {seen.longest_episode:,} steps.",
        ENDLESS_EPISODES_CURE,
    )


def _constant_observations(seen: Evidence) -> Finding:
    is_blind = len(seen.constant_arrays) == seen.arrays
    if not (seen.has_data and seen.constant_arrays and (is_blind or seen.is_stuck)):
        return None
    what = "The observation" if is_blind else ", ".join(seen.constant_arrays[:3])
    return (
        f"{what} is the same in every step of a sample from replay.",
        "Check that `step` returns the new state, and that its dtype does not round it away.",
    )


def _saturated_actions(seen: Evidence) -> Finding:
    if not seen.is_stuck or seen.share_at_bounds < _MOST_ACTIONS:
        return None
    return (
        f"{seen.share_at_bounds:.0%} of recent actions are at or near their bounds"
        f"{_without_gain(seen)}.",
        "Lower algo.policy_lr in a new run, and check that the action space is wide enough.",
    )


def _collapsed_entropy(seen: Evidence) -> Finding:
    action, algo = seen.action, seen.config.algo
    least = action.numbers * _COLLAPSED_ENTROPY
    least += _COLLAPSED_SHARE * sum(map(math.log, action.choices))
    if not seen.is_stuck or (entropy := seen.metrics.get("entropy", math.inf)) >= least:
        return None
    if isinstance(algo, SacSettings):
        key = "algo.target_entropy" if algo.tune_temperature else "algo.temperature"
    else:
        key = "algo.entropy_bonus" if "entropy_bonus" in seen.config.algorithm.keys else "its bonus"
    return (
        f"The policy has stopped exploring: its entropy is {entropy:.2g} nats"
        f"{_without_gain(seen)}.",
        f"Raise {key}, or lower algo.policy_lr in a new run.",
    )


def _wrong_values(seen: Evidence) -> Finding:
    rewards, metrics = seen.rewards, seen.metrics
    if not (seen.is_stuck and {"predicted_return", "realised_return"} <= metrics.keys()):
        return None
    predicted, realised = metrics["predicted_return"], metrics["realised_return"]
    horizon = min(1 / max(1 - seen.config.algo.gamma, 1e-9), seen.episode_length or math.inf)
    usual_return = max(rewards.mean_size * horizon, -rewards.low, rewards.high)
    if seen.config.algo.reward_scale != "auto":  # then values are in the scaled units
        predicted, realised = (v / seen.config.algo.reward_scale for v in (predicted, realised))
    if not usual_return or abs(predicted - realised) <= 2 * usual_return:
        return None
    temperature = ", or algo.temperature" if isinstance(seen.config.algo, SacSettings) else ""
    return (
        f"The critics value recent steps at {predicted:.3g}, but the returns that followed were "
        f"{realised:.3g}{_without_gain(seen)}.",
        f"Lower algo.critic_lr, algo.tau or algo.gamma{temperature}.",
    )


def _skipped_updates(seen: Evidence) -> Finding:
    for part, (applied, skipped) in seen.updates.items():
        if skipped > max(applied, _FEW_SKIPS - 1):
            return (
                f"{skipped:,} of {applied + skipped:,} {part} updates were skipped, for a loss "
                f"that was not finite or above algo.loss_limit ({seen.config.algo.loss_limit:g}).",
                "Look for huge rewards or observations, lower the learning rates, or raise that "
                "limit.",
            )
    return None


def _mostly_warmup(seen: Evidence) -> Finding:
    config, steps = seen.config, seen.config.steps
    if 2 * seen.warmup_steps <= steps:
        return None
    is_off_policy = isinstance(config.algo, OffPolicySettings)
    key = "algo.warmup_steps" if is_off_policy else "algo.rollout_steps"
    key = (
        "init.hold_steps"
        if seen.warmup_steps == config.init.hold_steps and config.init.policy
        else key
    )
    return (
        f"The policy does not change in the first {min(seen.warmup_steps, steps):,} of the run's "
        f"{steps:,} steps.",
        f"Raise --steps, or lower {key}.",
    )


def _evaluation_gap(seen: Evidence) -> Finding:
    def is_far_below(evaluation: Evaluation, training: Sequence[float]) -> bool:
        gap = fmean(training) - evaluation.mean_return
        gain = abs(fmean(training) - (seen.random.mean_return if seen.random else 0))
        error = math.hypot(
            pstdev(training) / math.sqrt(len(training)),
            evaluation.std_return / math.sqrt(evaluation.episodes),
        )
        return gap > max(gain / 2, _SIGNIFICANT * error)

    if len(seen.comparisons) < 2 or not all(is_far_below(*each) for each in seen.comparisons):
        return None
    evaluation, training = seen.comparisons[-1]
    return (
        f"The last {len(seen.comparisons)} evaluations were far below training: "
        f"{evaluation.mean_return:.4g} against {fmean(training):.4g}, the last time.",
        "Evaluation takes the most likely action, so the policy may depend on its noise. If the "
        'observation hides some of the state, set algo.memory = "gru" or env.frame_stack. Or '
        "act with deterministic=False.",
    )


def _without_gain(seen: Evidence) -> str:
    assert seen.random
    return f", and it does no better than random play ({seen.random.mean_return:.4g})"


_CHECKS: dict[Cause, Callable[[Evidence], Finding]] = {
    "constant_reward": _constant_reward,
    "endless_episodes": _endless_episodes,
    "constant_observations": _constant_observations,
    "mostly_warmup": _mostly_warmup,
    "skipped_updates": _skipped_updates,
    "wrong_values": _wrong_values,
    "saturated_actions": _saturated_actions,
    "collapsed_entropy": _collapsed_entropy,
    "evaluation_gap": _evaluation_gap,
}


def diagnose(policy: str, seen: Evidence) -> Iterator[Diagnosis]:
    """Causes in the environment come before the symptoms that they may have brought about."""
    for cause, check in _CHECKS.items():
        if finding := check(seen):
            yield Diagnosis(cause=cause, policy=policy, evidence=finding[0], advice=finding[1])
