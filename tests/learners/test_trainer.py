import numpy as np
import pytest
import torch

from rollcast.learners import divergence
from rollcast.learners.divergence import DivergenceGuard, Verdict
from rollcast.learners.optimizer import GuardedAdam
from rollcast.learners.staging import pinned, staged
from rollcast.learners.trainer import Diverged, Trainer
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.bundle import Bundle, Transitions
from rollcast.shared.telemetry.meter import Meter
from tests.samples import POLICY_SPEC

CPU = torch.device("cpu")
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def trainer(half, device=CPU, **settings):
    config = resolve({"algo.hidden": [8]}, {f"algo.{key}": v for key, v in settings.items()})
    return Trainer("default", half, config, POLICY_SPEC, device, Meter())


def bundle_of(number=1, batches=8, reward=1.0, **fields):
    random = np.random.default_rng(number)
    shape = (batches, 4)
    transitions = Transitions(
        observation={"observation": random.normal(size=(*shape, 2))},
        action=random.uniform(-1, 1, (*shape, 1)).astype(np.float32),
        reward=np.full(shape, reward, np.float32),
        next_observation={"observation": random.normal(size=(*shape, 2))},
        discount=np.full(shape, 0.9, np.float32),
    )
    first = (number - 1) * batches
    return Bundle(
        number=number, first_batch=first, batches=batches, transitions=transitions, **fields
    )


def train(trainer, number=1, peer=None, **contents):
    torch.manual_seed(number)
    return trainer.train(bundle_of(number, **contents), peer)


def state(trainer, prefix=""):
    tensors = trainer.half.state_dict().items()
    return torch.cat([value.flatten() for name, value in tensors if name.startswith(prefix)])


def test_the_optimiser_is_adam_with_clipping():
    ours, theirs = (torch.tensor([1.0, -2.0], requires_grad=True) for _ in range(2))
    guarded = GuardedAdam([ours], 0.1, SacSettings(max_grad_norm=10))
    reference = torch.optim.Adam([theirs], 0.1)
    for scale in (1.0, 100.0, 0.5):
        assert guarded.descend(scale * ours.square().sum())
        reference.zero_grad()
        (scale * theirs.square().sum()).backward()
        torch.nn.utils.clip_grad_norm_([theirs], 10)
        reference.step()
        torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    "loss",
    [lambda x: x * np.nan, lambda x: x * np.inf, lambda x: x * -101, lambda x: (x - 1).sqrt()],
)
def test_a_dangerous_update_touches_neither_weights_nor_moments(loss):
    weight = torch.ones((), requires_grad=True)
    optimizer = GuardedAdam([weight], 0.1, SacSettings(loss_limit=100))
    assert not optimizer.descend(loss(weight))
    assert weight.item() == 1
    assert not any(buffer.any() for buffer in optimizer.buffers())


def test_scattered_skips_and_restores_far_apart_never_fail_a_run():
    judge = DivergenceGuard()
    assert judge.judge([False, True] * 100) == Verdict.CARRY_ON
    for _ in range(2 * divergence.MAX_RESTORES):
        assert judge.judge([False] * divergence.SKIPS_BEFORE_RESTORE) == Verdict.RESTORE
        assert judge.judge([True] * divergence.UPDATES_TO_RECOVER) == Verdict.CARRY_ON


def test_repeated_skips_restore_the_last_good_snapshot_and_then_give_up():
    critic = trainer("critic")
    snapshot = train(critic, 1, wants_snapshot=True).snapshot
    good = state(critic)
    train(critic, 2)
    skipped = train(critic, 3, reward=1e30, wants_snapshot=True)
    assert skipped.updates == 0
    np.testing.assert_equal(skipped.snapshot, snapshot)
    assert not torch.equal(state(critic), good)
    for number in range(4, 4 + divergence.MAX_RESTORES):
        train(critic, number, batches=divergence.SKIPS_BEFORE_RESTORE, reward=1e30)
        assert torch.equal(state(critic), good)
    with pytest.raises(Diverged, match=r"critic loss .* algo\.loss_limit"):
        train(critic, 9, batches=divergence.SKIPS_BEFORE_RESTORE, reward=1e30)


def test_both_halves_start_from_the_same_networks():
    critic, policy = trainer("critic"), trainer("policy")
    for prefix in ("critic.", "policy."):
        assert torch.equal(state(critic, prefix), state(policy, prefix))


@pytest.mark.parametrize(("half", "peer"), [("critic", "policy"), ("policy", "critic")])
def test_a_half_trains_its_own_weights_and_only_copies_its_peers(half, peer):
    ours, theirs = trainer(half), trainer(peer)
    before = state(ours, f"{half}.")
    train(ours, peer=train(theirs).weights)
    assert not torch.equal(state(ours, f"{half}."), before)
    assert torch.equal(state(ours, f"{peer}."), state(theirs, f"{peer}."))


@pytest.mark.parametrize("half", ["critic", "policy"])
def test_a_successor_goes_on_exactly_as_its_predecessor_would_have(half):
    first, second = trainer(half), trainer(half)
    train(first, 1)
    second.restore(first.snapshot())
    train(first, 2)
    train(second, 2)
    assert torch.equal(state(first), state(second))


@pytest.mark.parametrize(
    ("half", "setting", "prefix"),
    [
        ("critic", "critic_lr", "critic."),
        ("policy", "policy_lr", "policy.head"),
        ("policy", "temperature_lr", "policy.log_temperature"),
    ],
)
def test_each_learning_rate_applies_to_its_own_weights_after_a_restore(half, setting, prefix):
    changed = trainer(half, **{setting: 0.05})
    changed.restore(trainer(half).snapshot())
    before = state(changed, prefix)
    train(changed, batches=1)
    # Adam's first step moves each weight that has a gradient by the learning rate.
    assert (state(changed, prefix) - before).abs().max().item() == pytest.approx(0.05, rel=1e-3)


@pytest.mark.parametrize("half", ["critic", "policy"])
def test_an_interval_spans_bundles(half):
    spaced = trainer(half, **{f"{half}_interval": 3})
    assert [train(spaced, number).updates for number in (1, 2, 3)] == [3, 3, 2]


def test_targets_follow_by_tau_at_their_own_interval():
    critic = trainer("critic", tau=0.25, target_interval=2)
    before = state(critic, "target.")
    train(critic, 1, batches=1)
    after = state(critic, "target.")
    torch.testing.assert_close(after, 0.75 * before + 0.25 * state(critic, "critic."))
    train(critic, 2, batches=1)
    assert torch.equal(state(critic, "target."), after)


@pytest.mark.parametrize("tau", [0.25, 1.0])
def test_the_published_policy_follows_by_publish_tau(tau):
    policy = trainer("policy", publish_tau=tau)
    before = policy.half.publish()["head.layers.0.weight"]
    outcome = train(policy)
    expected = (1 - tau) * before + tau * outcome.weights["head.layers.0.weight"]
    np.testing.assert_allclose(
        outcome.artefact.tensors["head.layers.0.weight"], expected, atol=1e-7
    )


def test_a_fixed_temperature_is_the_configs_even_after_a_tuned_past():
    tuned, fixed = trainer("policy"), trainer("policy", tune_temperature=False, temperature=0.25)
    train(tuned)
    fixed.restore(tuned.snapshot())
    train(fixed, 2)
    assert fixed.half.policy.temperature.item() == 0.25


def test_scaling_rewards_is_the_same_as_larger_rewards():
    scaled, plain = trainer("critic", reward_scale=4), trainer("critic")
    train(scaled, reward=1.0)
    train(plain, reward=4.0)
    assert torch.equal(state(scaled), state(plain))


def test_errors_come_back_for_every_prioritised_batch_but_never_dangerous_ones():
    weights = np.ones((8, 4), np.float32)
    errors = train(trainer("critic", critic_interval=3), reward=100.0, importance=weights).errors
    np.testing.assert_allclose(errors, np.full((8, 4), 100), atol=5)
    assert not train(trainer("critic"), reward=1e30, importance=weights).errors.any()


@pytest.mark.parametrize("stage", [np.copy, pytest.param(pinned, marks=NEEDS_GPU)])
def test_staging_copies_every_array_of_a_bundle_and_changes_nothing(stage):
    bundle = bundle_of(importance=np.ones((8, 4), np.float32))
    ready = staged(bundle, stage)
    np.testing.assert_equal(ready.model_dump(), bundle.model_dump())
    assert not np.shares_memory(ready.importance, bundle.importance)
    seen = (each.transitions.observation["observation"] for each in (ready, bundle))
    assert not np.shares_memory(*seen)


@NEEDS_GPU
@pytest.mark.parametrize("half", ["critic", "policy"])
def test_a_half_trains_on_a_gpu_and_goes_on_without_one(half):
    gpu = torch.device("cuda")
    there, here = trainer(half, gpu), trainer(half)
    assert train(there, importance=np.ones((8, 4), np.float32)).updates == 8
    here.restore(there.snapshot())
    assert torch.equal(state(here), state(there).cpu())
