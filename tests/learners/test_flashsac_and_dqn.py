"""Their losses against values worked by hand, and what their networks must keep to."""

import math

import pytest
import torch
from gymnasium import spaces
from torch import tensor
from torch.testing import assert_close

from rollcast.learners.algorithms.dqn import munchausen_reward, quantile_loss, quantile_target
from rollcast.learners.algorithms.flashsac import lower_twin, projected
from rollcast.learners.optimizer import cosine
from rollcast.learners.prior import Prior, prior_weight
from rollcast.shared.config.schema import InitSettings
from rollcast.shared.networks.arithmetic import use_bfloat16
from rollcast.shared.networks.categorical_critic import cross_entropy
from rollcast.shared.networks.distributions.base import Deterministic
from rollcast.shared.networks.distributions.categorical import Categorical
from rollcast.shared.networks.distributions.quantiles import TEMPERATURE, QuantileValues
from rollcast.shared.networks.policy import network_of
from rollcast.shared.networks.residual import UnitBatchNorm, UnitLinear
from tests.learners.test_every_algorithm import BOX, DISCRETE, Subject

ATOMS = tensor([-1.0, 0, 1])


def test_mass_is_shared_between_neighbouring_atoms_and_clamped_at_the_ends():
    z, p = tensor([[-0.75, 0, 7], [-3, 0.5, 1]]), tensor([[0.4, 0.1, 0.5], [0.2, 0.6, 0.2]])
    assert_close(projected(z=z, p=p, atoms=ATOMS), tensor([[0.3, 0.2, 0.5], [0.2, 0.3, 0.5]]))


def test_each_sample_takes_the_whole_distribution_of_its_lower_twin():
    p = tensor([[[0.5, 0, 0.5], [0, 0, 1]], [[0, 0.9, 0.1], [0.1, 0, 0.9]]])
    assert_close(lower_twin(p=p, atoms=ATOMS), tensor([[0.5, 0, 0.5], [0.1, 0, 0.9]]))


def test_cross_entropy_is_weighted_and_averaged_over_the_twins():
    log_p = tensor([[[0.5, 0.5]], [[0.25, 0.75]]]).log()
    loss = cross_entropy(log_p=log_p, target_p=tensor([[1.0, 0]]), importance=tensor([0.5]))
    assert loss.item() == pytest.approx(0.5 * (math.log(2) + math.log(4)) / 2)


def test_the_munchausen_term_is_clipped():
    reward = munchausen_reward(r_t=tensor([1.0, 1]), log_pi_t=tensor([-2.0, -50]), tau=0.1)
    assert_close(reward, tensor([1 - 0.9 * 0.2, 1 - 0.9]))


def test_the_quantile_target_is_the_soft_value_of_each_quantile():
    target = quantile_target(
        r_t=tensor([1.0, 2]),
        discount_t=tensor([0.5, 0]),
        z_tp1=tensor([[[0.0, 4], [8, 12]]] * 2),
        log_pi_tp1=tensor([[0.75, 0.25]] * 2).log(),
        tau=1,
    )
    entropy = 0.562335
    assert_close(target, tensor([[1 + (2 + entropy) / 2, 1 + (6 + entropy) / 2], [2, 2]]))


def test_the_quantile_loss_is_asymmetric_and_linear_beyond_1():
    # The levels are 1/4 and 3/4. One quantile is 3 too low, and the other 0.5 too high.
    loss = quantile_loss(z_t=tensor([[0, 3.5]]), target_t=tensor([[3.0]]), importance=tensor([2.0]))
    assert loss.item() == pytest.approx(2 * (0.25 * 2.5 + 0.25 * 0.125) / 2)


def test_choices_mix_the_softmax_with_epsilon_and_the_mode_ignores_it():
    z = TEMPERATURE * tensor([[[-1, 1], [math.log(3), math.log(3)]]])
    assert QuantileValues(z, tensor(0.2)).log_prob(tensor([[1]])).exp() == pytest.approx(0.7)
    assert QuantileValues(z, tensor(1.0)).mode().item() == 1


def test_schedules():
    assert [cosine(share, 0.2) for share in (0, 0.5, 1)] == pytest.approx([1, 0.6, 0.2])
    settings = Subject("both", "dqn", DISCRETE, **{"algo.exploration_steps": 100}).config.algo
    assert list(map(settings.epsilon_at, (0, 50, 500))) == pytest.approx([1, 0.505, 0.01])
    assert [prior_weight(steps, InitSettings()) for steps in (0, 8_000, 10**6)] == [1, 0.5, 0]


@pytest.mark.parametrize(
    ("algo", "action"),
    [("flashsac", BOX), ("dqn", DISCRETE), ("sac", BOX), ("sac", DISCRETE), ("td3", BOX)],
    ids=str,
)
def test_the_prior_changes_what_is_learnt_unless_it_is_turned_off(algo, action):
    first, policies = Subject("both", algo, action, seen=BOX).train(1).artefact, []
    for steps in (0, 5_000):
        settings = {"init.hold_steps": 0, "init.pull_steps": steps}
        subject = Subject("both", algo, action, seen=BOX, **settings)
        subject.trainer.start_from(first)
        for number in (2, 3):
            subject.train(number)
        policies.append(subject.state("policy."))
    assert not torch.equal(*policies)


def test_the_prior_pulls_in_the_units_of_q():
    def acting(distribution):
        return lambda observation: (distribution, {})

    box = Prior(acting(Deterministic(tensor([[0.5, 0]]))), 0.5)
    assert box.loss(Deterministic(tensor([[0, 0.1]])), {}, tensor([-20.0])) == pytest.approx(0.3)
    choice = Prior(acting(Categorical(tensor([[[0, 9.0]]]))), 0.5)
    imitation = choice.imitation(Categorical(tensor([[[0.75, 0.25]]]).log()), {})
    assert imitation == pytest.approx(math.log(2))


def test_flashsacs_weights_keep_their_length():
    subject = Subject("both", "flashsac", BOX, seen=BOX, **{"algo.hidden": [8, 4]})
    before = subject.state("critic.")
    subject.train(1)
    assert not torch.equal(subject.state("critic."), before)
    algorithm = subject.trainer.algorithm
    for layer in (*algorithm.critic.modules(), *algorithm.policy.modules()):
        if isinstance(layer, UnitLinear):
            assert_close(layer.weight.norm(dim=1), torch.ones(layer.out_features))
        elif isinstance(layer, UnitBatchNorm):
            assert layer.affine.square().sum().item() == pytest.approx(len(layer.mean))


def test_only_flashsac_moves_the_statistics_of_a_residual_policy():
    for algo, moves in (("flashsac", True), ("ppo", False)):
        subject = Subject("policy", algo, BOX, seen=BOX, **{"algo.torso": "residual"})
        tensors = subject.train(1).artefact.tensors
        assert tensors["head.layers.0.blocks.0.expanded_norm.mean"].any() == moves


def test_dqns_values_follow_the_reward_scale():
    head = Subject("both", "dqn", DISCRETE, seen=BOX).trainer.algorithm.policy.head
    before = head(features := torch.rand(3, 2)).z
    head.scale_values(4)
    assert_close(head(features).z, 4 * before)


@pytest.mark.parametrize(("algo", "action"), [("flashsac", BOX), ("dqn", DISCRETE)], ids=str)
def test_bfloat16_trains_much_as_float32_does_and_is_published_as_float32(algo, action):
    settings = {"algo.bfloat16": False} | ({"algo.hidden": [256, 256]} if algo == "dqn" else {})
    full, mixed = (Subject("both", algo, action, **settings) for _ in range(2))
    use_bfloat16(mixed.trainer.algorithm)
    for subject in (full, mixed):
        tensors = subject.train(1).artefact.tensors
        assert {array.dtype.name for array in tensors.values()} == {"float32"}
    # Adam's first moments are the gradients.
    prefix = "critic_optimizer.mean" if algo == "flashsac" else "optimizer.mean"
    ours, theirs = mixed.state(prefix), full.state(prefix)
    assert 0 < (ours - theirs).norm() < 0.3 * theirs.norm()


def test_only_sacs_temperature_follows_the_reward_scale():
    for algo, alpha in (("sac", 1e-9), ("flashsac", 0.01)):
        temperature = Subject("both", algo, BOX, seen=BOX).trainer.algorithm.temperature
        temperature.scale_values(1e-9)
        assert temperature.log_alpha.exp().item() == pytest.approx(alpha, rel=1e-4)


def test_a_policy_whose_observations_never_vary_acts_as_it_is_trained():
    head = Subject("both", "flashsac", BOX, seen=BOX).trainer.algorithm.policy.head.train()
    alike, torso = torch.zeros(4, 2), head.layers[0]
    with torch.no_grad():
        for _ in range(500):
            torso.embed.bias += 1e-3 * torch.arange(8)
            trained = head(alike).mode()
        assert_close(head.eval()(alike).mode(), trained)
        varied = head.train()(torch.eye(2)).mode()
        torso.blocks[0].contract.weight.neg_()
        assert not torch.allclose(head(torch.eye(2)).mode(), varied)


@pytest.mark.parametrize(("choices", "quantiles"), [(128, 32), (1_000, 4), (20_000, 2)])
def test_very_many_choices_have_fewer_quantiles(choices, quantiles):
    artefact = Subject("both", "dqn", spaces.Discrete(choices), seen=BOX).train(1).artefact
    assert network_of(artefact).head(torch.zeros(1, 2)).z.shape == (1, choices, quantiles)


@pytest.mark.parametrize(
    ("shape", "dtype", "cnn", "features"),
    [
        ((84, 84), "uint8", "nature", 64 * 7 * 7),
        ((400, 600, 3), "uint8", "nature", 64 * 7 * 7),
        ((84, 84), "uint8", "impala", 64 * 6 * 6),
        ((10, 10, 4), "bool", "nature", 16 * 10 * 10 + 32),
        ((10, 10, 10), "bool", "impala", 16 * 10 * 10 + 32),
        ((3, 7, 7), "uint8", "nature", 16 * 7 * 7 + 32),
        ((7, 7, 3), "uint8", "squeezed", 7 * 7 * 3),
        ((7, 7, 3), "float32", "nature", 7 * 7 * 3),
    ],
)
def test_images_and_grids_get_their_encoder(shape, dtype, cnn, features):
    seen = spaces.Box(0, 1, shape, dtype)
    artefact = Subject("both", "dqn", DISCRETE, seen=seen, **{"algo.cnn": cnn}).train(1).artefact
    assert network_of(artefact).encoder.size == features
