"""Gathers, from a run, the evidence that a diagnosis is made on."""

import numpy as np

from rollcast.broker.monitoring.diagnosis import NEAR_A_BOUND, Evidence, Rewards
from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.broker.run import Run
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.records import printable

_SAMPLE_ROWS, _SAMPLE_BYTES = 512, 8 << 20
_RECENT_ROWS = 1_000


def evidence_of(run: Run, policy: str) -> Evidence:
    assert run.store.spec
    spec, buffer = run.store.spec.policies[policy], run.store.buffers[policy]
    tally, recent = run.ledger.tally, run.csv_logs.recent.get(policy, ())
    has_one_opposition = len(run.store.spec.roles) == 1 and not run.config.curriculum.stages
    constant, arrays = _constant_arrays(buffer, spec)
    return Evidence(
        config=run.config.of(policy),
        action=spec.action,
        env_steps=run.ledger.env_steps,
        warmup_steps=_warmup_steps(run, policy),
        rewards=_rewards(buffer),
        constant_arrays=[printable(name, 80) for name in constant],
        arrays=arrays,
        share_at_bounds=_share_at_bounds(buffer, spec),
        has_ended=run.ledger.episodes > run.csv_logs.interrupted,
        longest_episode=buffer.longest_open_stream,
        episode_length=float(np.mean([each.length for each in recent])) if recent else None,
        recent_returns=[each.episode_return for each in recent],
        random=tally.random_returns.get(policy),
        evaluation=tally.evaluations.get(policy),
        comparisons=run.scorekeeper.comparisons[policy] if has_one_opposition else (),
        updates={
            part: (own.updates, own.skipped)
            for part, own in run.ledger.counts(policy).progress.items()
        },
        metrics=run.csv_logs.update_means.latest(policy),
    )


def _warmup_steps(run: Run, policy: str) -> int:
    """A warm-up counts transitions, of which several agents make more than one in a step."""
    algo, ledger = run.config.of(policy).algo, run.ledger
    transitions = algo.warmup_steps if isinstance(algo, OffPolicySettings) else algo.rollout_steps
    agents = max(1, round(ledger.counts(policy).transitions / max(1, ledger.env_steps)))
    held = run.config.init.hold_steps if run.feeds[policy].initial else 0
    return max(transitions // agents, held)


def _rewards(buffer: ReplayBuffer) -> Rewards:
    rewards, terminations = buffer.outcomes()
    if not len(rewards):
        return Rewards(0, 0.0, 0.0, 0.0, 0)
    low, high, size = rewards.min(), rewards.max(), np.abs(rewards).mean(dtype=np.float64)
    return Rewards(len(rewards), float(low), float(high), float(size), terminations)


def _constant_arrays(buffer: ReplayBuffer, spec: PolicySpec) -> tuple[list[str], int]:
    """Those that a policy acts on and that do not vary, and how many it has in all."""
    names = [name for name, leaf in (spec.leaves | spec.given_mask).items() if leaf.size]
    if not buffer.size:
        return [], len(names)
    count = max(16, min(_SAMPLE_ROWS, _SAMPLE_BYTES // spec.dtype.itemsize))
    rows = np.random.default_rng(buffer.end).integers(buffer.oldest, buffer.end, count)
    sample = buffer.observations(buffer.previous(rows), stack=False)
    constant = [name for name in names if (sample[name] == sample[name][0]).all()]
    # Masks may well be constant, which alone shows no fault.
    masks = {*spec.action_mask, *spec.sets.values()}
    return (constant if constant == names else [n for n in constant if n not in masks]), len(names)


def _share_at_bounds(buffer: ReplayBuffer, spec: PolicySpec) -> float:
    codec = ActionCodec(spec.action)
    rows = np.arange(max(buffer.oldest, buffer.end - _RECENT_ROWS), buffer.end)
    actions = codec.to_network(buffer.actions(rows[buffer.is_transition(rows)]))
    numbers = actions[:, : codec.numbers][:, codec.half_bins == 0]
    return float((abs(numbers) > NEAR_A_BOUND).mean()) if numbers.size else 0.0
