import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from rollcast.learners import divergence
from rollcast.learners.device import pinned, staged
from rollcast.learners.divergence import Diverged, DivergenceGuard, Verdict
from rollcast.learners.optimizer import Optimizer
from rollcast.learners.trainer import Trainer
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.bundle import Bundle, Transitions
from rollcast.shared.errors import UserError
from rollcast.shared.records import PARTS
from rollcast.shared.telemetry.meter import Meter
from tests.samples import POLICY_SPEC

CPU = torch.device("cpu")
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def trainer(part, device=CPU, **settings):
    config = resolve(
        {"algo.name": "sac", "algo.hidden": [8]}, {f"algo.{key}": v for key, v in settings.items()}
    )
    return Trainer(
        "default", PARTS if part == "both" else [part], config, POLICY_SPEC, device, Meter()
    )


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
    return trainer.train(bundle_of(number, **contents), peer)[trainer.parts[-1]]


def snapshots(trainer):
    return {part: trainer.snapshot(part) for part in trainer.parts}


def state(trainer, prefix=""):
    tensors = trainer.algorithm.state_dict().items()
    return torch.cat([value.flatten() for name, value in tensors if name.startswith(prefix)])


@pytest.fixture(params=[(), ("cpu",)], ids=["in the kernel", "as on mps"])
def either_way_of_skipping(request, monkeypatch):
    monkeypatch.setattr("rollcast.learners.optimizer._CANNOT_SKIP", request.param)


@pytest.mark.usefixtures("either_way_of_skipping")
def test_the_optimiser_is_adam_with_clipping():
    ours, theirs = (nn.Parameter(torch.tensor([1.0, -2.0])) for _ in range(2))
    guarded = Optimizer(nn.ParameterList([ours]), lr=0.1, settings=SacSettings(max_grad_norm=10))
    reference = torch.optim.Adam([theirs], 0.1)
    for scale in (1.0, 100.0, 0.5):
        guarded.minimize(scale * ours.square().sum())
        reference.zero_grad()
        (scale * theirs.square().sum()).backward()
        torch.nn.utils.clip_grad_norm_([theirs], 10)
        reference.step()
        torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("is_converted_first", [True, False])
def test_weights_learn_alike_in_any_memory_layout(is_converted_first):
    torch.manual_seed(0)
    plain, images = nn.Conv2d(3, 4, 3), torch.randn(2, 3, 8, 8)
    other = copy.deepcopy(plain)
    if is_converted_first:
        other.to(memory_format=torch.channels_last)
    optimizers = [Optimizer(each, lr=0.1, settings=SacSettings()) for each in (plain, other)]
    other.to(memory_format=torch.channels_last)
    for optimizer, layer in 3 * list(zip(optimizers, (plain, other), strict=True)):
        optimizer.minimize(layer(images).square().mean())
    torch.testing.assert_close(other.weight, plain.weight, rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(*(each.state_dict() for each in optimizers), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "loss",
    [lambda x: x * np.nan, lambda x: x * np.inf, lambda x: x * -101, lambda x: (x - 1).sqrt()],
)
@pytest.mark.usefixtures("either_way_of_skipping")
def test_a_dangerous_update_touches_neither_weights_nor_moments(loss):
    weight = nn.Parameter(torch.ones(()))
    optimizer = Optimizer(nn.ParameterList([weight]), lr=0.1, settings=SacSettings(loss_limit=100))
    optimizer.minimize(loss(weight))
    assert not optimizer.steps[-1].is_applied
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


def test_both_parts_start_from_the_same_networks():
    critic, policy = trainer("critic"), trainer("policy")
    for prefix in ("critic.", "policy."):
        assert torch.equal(state(critic, prefix), state(policy, prefix))


@pytest.mark.parametrize(("part", "peer"), [("critic", "policy"), ("policy", "critic")])
def test_a_part_trains_its_own_weights_and_only_copies_its_peers(part, peer):
    ours, theirs = trainer(part), trainer(peer)
    before = state(ours, f"{part}.")
    train(ours, peer=train(theirs).weights)
    assert not torch.equal(state(ours, f"{part}."), before)
    assert torch.equal(state(ours, f"{peer}."), state(theirs, f"{peer}."))


@pytest.mark.parametrize("part", ["critic", "policy", "both"])
def test_a_successor_goes_on_exactly_as_its_predecessor_would_have(part):
    first, second = trainer(part), trainer(part)
    train(first, 1)
    second.restore(snapshots(first))
    train(first, 2)
    train(second, 2)
    assert torch.equal(state(first), state(second))


@pytest.mark.parametrize(
    ("part", "setting", "prefix"),
    [
        ("critic", "critic_lr", "critic."),
        ("policy", "policy_lr", "policy.head"),
        ("policy", "temperature_lr", "temperature."),
    ],
)
def test_each_learning_rate_applies_to_its_own_weights_after_a_restore(part, setting, prefix):
    changed = trainer(part, **{setting: 0.05})
    changed.restore(snapshots(trainer(part)))
    before = state(changed, prefix)
    train(changed, batches=1)
    # Adam's first step moves each weight that has a gradient by the learning rate.
    assert (state(changed, prefix) - before).abs().max().item() == pytest.approx(0.05, rel=1e-3)


@pytest.mark.parametrize("part", ["critic", "policy"])
def test_an_interval_spans_bundles(part):
    spaced = trainer(part, **{f"{part}_interval": 3})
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
    before = policy.snapshot("policy").tensors["published.head.layers.0.weight"]
    outcome = train(policy)
    expected = (1 - tau) * before + tau * outcome.weights["policy.head.layers.0.weight"]
    np.testing.assert_allclose(
        outcome.artefact.tensors["head.layers.0.weight"], expected, atol=1e-7
    )


def test_a_fixed_temperature_is_the_configs_even_after_a_tuned_past():
    tuned, fixed = trainer("policy"), trainer("policy", tune_temperature=False, temperature=0.25)
    train(tuned)
    fixed.restore(snapshots(tuned))
    train(fixed, 2)
    assert fixed.algorithm.temperature(SimpleNamespace(measured_scale=1)).item() == 0.25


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
@pytest.mark.parametrize("part", ["critic", "policy"])
def test_a_part_trains_on_a_gpu_and_goes_on_without_one(part):
    gpu = torch.device("cuda")
    there, here = trainer(part, gpu), trainer(part)
    assert train(there, importance=np.ones((8, 4), np.float32)).updates == 8
    here.restore(snapshots(there))
    assert torch.equal(state(here), state(there).cpu())


def test_a_whole_learner_gives_the_same_weights_however_its_batches_are_bundled():
    """So the parts take turns on each batch, and neither runs ahead within a bundle."""
    at_once, singly, bundle = trainer("both"), trainer("both"), bundle_of()
    torch.manual_seed(0)
    at_once.train(bundle)
    torch.manual_seed(0)
    for index in range(bundle.batches):
        one = {
            name: {k: v[[index]] for k, v in own.items()} if isinstance(own, dict) else own[[index]]
            for name, own in bundle.transitions
        }
        singly.train(Bundle(number=index, first_batch=index, batches=1, transitions=one))
    for prefix in ("critic", "target", "policy", "temperature"):
        assert torch.equal(state(at_once, prefix), state(singly, prefix))


def test_a_whole_learner_takes_each_part_from_its_own_snapshot_and_gives_them_back():
    critic, policy, whole = trainer("critic"), trainer("policy"), trainer("both")
    train(critic)
    train(policy)
    whole.restore(snapshots(critic) | snapshots(policy))
    owners = {"critic": critic, "target": critic, "policy": policy, "temperature": policy}
    for prefix, owner in owners.items():
        assert torch.equal(state(whole, prefix), state(owner, prefix))
    train(whole, 2)
    for part, successor in (("critic", critic), ("policy", policy)):
        successor.restore({part: whole.snapshot(part)})
        for prefix in ("critic.", "policy.", f"{part}_optimizer"):
            assert torch.equal(state(whole, prefix), state(successor, prefix))


def test_a_whole_learner_leaves_out_a_part_that_has_already_learnt_from_a_bundle():
    whole = trainer("both")
    before = state(whole, "critic")
    outcomes = whole.train(bundle_of(), parts=["policy"])
    assert {part: outcome.updates for part, outcome in outcomes.items()} == {"policy": 8}
    assert torch.equal(state(whole, "critic"), before)


def test_a_probe_changes_nothing_that_is_learnt():
    probed, plain = trainer("both"), trainer("both")
    for each, probe in ((probed, bundle_of(9, batches=1).transitions), (plain, None)):
        train(each, 1, probe=probe)
        each.train(bundle_of(2))
    assert torch.equal(state(probed), state(plain))


def test_a_checkpoint_of_other_networks_is_refused_by_name():
    with pytest.raises(UserError, match=r"differ from the run's checkpoint, first at critic\."):
        trainer("critic", hidden=[9]).restore(snapshots(trainer("critic")))
