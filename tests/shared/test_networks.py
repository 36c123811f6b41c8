import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import distributions, nn

from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.scaling import Scale
from rollcast.shared.networks.distributions.categorical import Categorical
from rollcast.shared.networks.distributions.gaussian import ClippedGaussian, SquashedGaussian
from rollcast.shared.networks.encoders.flat import FlatEncoder
from rollcast.shared.networks.heads import HEADS, CategoricalHead, ClippedHead, GaussianHead
from rollcast.shared.networks.layers import MlpEnsemble
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.standardised import adopt_scales
from rollcast.shared.networks.weights import polyak_update
from tests.samples import ARCHITECTURE


def test_the_tanh_correction_matches_a_value_worked_by_hand():
    pi = SquashedGaussian(torch.tensor([[0.5]]), torch.tensor([[math.log(2)]]))
    log_pi = pi.log_prob(torch.tensor([[0.761594]]))
    # u = 1, so log N(1; 0.5, 2) = -1.643336, and log(1 - tanh²1) = -0.867562.
    assert log_pi.item() == pytest.approx(-1.643336 + 0.867562, abs=1e-5)


def test_the_tanh_correction_matches_torchs_own_distribution():
    torch.manual_seed(0)
    mean, log_std = 0.3 * torch.randn(2, 50, 4, dtype=torch.float64)
    action, log_pi = SquashedGaussian(mean, log_std).sample_with_log_prob()
    squashed = distributions.TransformedDistribution(
        distributions.Normal(mean, log_std.exp()), distributions.TanhTransform()
    )
    torch.testing.assert_close(log_pi, squashed.log_prob(action).sum(dim=1))


def test_an_action_at_its_bound_has_a_finite_log_probability_and_gradient():
    mean = torch.tensor([[60.0], [-60.0]], requires_grad=True)
    torch.manual_seed(0)
    noise = torch.randn(2)
    torch.manual_seed(0)
    action, log_pi = SquashedGaussian(mean, torch.zeros(2, 1)).sample_with_log_prob()
    assert action.flatten().tolist() == [1, -1]
    expected = distributions.Normal(0, 1).log_prob(noise) + 2 * (mean[:, 0] + noise).abs()
    torch.testing.assert_close(log_pi, expected - math.log(4))
    assert torch.autograd.grad(log_pi.sum(), mean)[0].flatten().tolist() == [2, -2]


def test_log_std_stays_within_its_bounds():
    head = GaussianHead(2, ARCHITECTURE.model_copy(update={"log_std_bounds": (-3, 1)}))
    for bias, expected in ((1e3, 1), (-1e3, -3)):
        nn.init.constant_(head.layers[-1].bias, bias)
        assert head(torch.zeros(1, 2)).log_std.item() == expected


def test_each_member_of_an_ensemble_is_an_mlp_of_its_own():
    ensemble, inputs = MlpEnsemble(2, 3, [4], 1), torch.randn(5, 3)
    for member, outputs in enumerate(ensemble(inputs)):
        hidden = (inputs @ ensemble.weight_0[member] + ensemble.bias_0[member]).relu()
        expected = hidden @ ensemble.weight_1[member] + ensemble.bias_1[member]
        torch.testing.assert_close(outputs, expected)
    assert not torch.equal(*ensemble.weight_0)


def test_a_soft_update_averages_parameters_and_copies_buffers():
    average, online = nn.BatchNorm1d(1), nn.BatchNorm1d(1)
    nn.init.constant_(online.weight, 11)
    online.running_mean.fill_(5)
    polyak_update(average, nn.Sequential(nn.Dropout(), online), 0.1)  # which a target may lack
    assert (average.weight.item(), average.running_mean.item()) == pytest.approx((2, 5))


@pytest.mark.parametrize(
    ("space", "normalize", "value", "features"),
    [
        (spaces.Discrete(3, start=-1), False, -1, [1, 0, 0]),
        (spaces.MultiDiscrete([[2], [3]], start=[[0], [5]]), True, [[1], [7]], [0, 1, 0, 0, 1]),
        (spaces.Box(0, 255, (1, 2), np.uint8), False, [[0, 255]], [0, 1]),
        (spaces.Box(0, 2000, (2,)), False, [1004, 0], [1004, 0]),
        (spaces.Box(0, 2000, (2,)), True, [1004, 0], [2, -10]),
    ],
)
def test_the_flat_encoder_gives_the_expected_features(space, normalize, value, features):
    spec = describe(space, spaces.Box(-1, 1, (1,)))
    changes = {"spec": spec, "normalize_observations": normalize}
    encoder = FlatEncoder(ARCHITECTURE.model_copy(update=changes))
    adopt_scales(encoder, {"observation": Scale(centre=np.full(2, 1e3), spread=np.full(2, 2.0))})
    observation = torch.from_numpy(np.array([value], space.dtype))
    assert encoder({"observation": observation}).tolist() == [features]


def test_a_clipped_gaussian_gives_each_bound_the_mass_of_its_tail():
    actions = torch.tensor([[1.0], [-1.0], [0.0]])
    log_pi = ClippedGaussian(torch.tensor(0.5), torch.tensor(0.5).log()).log_prob(actions)
    # The bounds are 1 and 3 standard deviations away, and 0 is at a density of φ(1)/0.5.
    assert log_pi.exp().tolist() == pytest.approx([0.158655, 0.001350, 0.483941], abs=1e-6)


@pytest.mark.parametrize("by_numpy", [True, False])
def test_choices_of_unequal_counts_are_independent(by_numpy):
    torch.manual_seed(0)
    spec = describe(spaces.Discrete(2), spaces.MultiDiscrete([2, 3]))
    head = CategoricalHead(2, ARCHITECTURE.model_copy(update={"spec": spec}))
    outputs = torch.tensor([0.2, 0.8, 0.5, 0.25, 0.25]).log().expand(20_000, -1)
    drawn = head.distribution(outputs).sample(np.random.default_rng(0) if by_numpy else None)
    shares = torch.cat([column.bincount() / 20_000 for column in drawn.T])
    torch.testing.assert_close(shares, outputs[0].exp(), atol=0.015, rtol=0)
    pi = head.distribution(outputs[:1])
    log_pi, entropy = pi.log_prob(torch.tensor([[1, 2]])), pi.entropy()
    assert (log_pi.exp().item(), entropy.item()) == pytest.approx((0.2, 0.500402 + 1.039721))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_an_actor_draws_only_legal_choices_from_logits_of_any_precision(dtype):
    logits = torch.zeros(1_000, 1, 3, dtype=dtype, requires_grad=True)
    pi = Categorical(logits).masked(torch.tensor([True, False, True]))
    assert pi.sample(np.random.default_rng(0)).unique().tolist() == [0, 2]


@pytest.mark.parametrize("high", [0, 1, 2, 7, 255])
@pytest.mark.parametrize("log_std", [-3.0, -0.5])
def test_a_rounded_action_has_the_probability_with_which_it_is_drawn(high, log_std):
    spec = describe(spaces.Discrete(2), spaces.Box(0, high, (1,), np.int64))
    head = ClippedHead(2, ARCHITECTURE.model_copy(update={"spec": spec}))
    head.set_std(np.exp(log_std))
    codec, outputs = ActionCodec(spec.action), torch.full((100_000, 1), 0.1, requires_grad=True)
    sampled = head.distribution(outputs).sample(np.random.default_rng(0))
    drawn = codec.from_network(sampled.numpy(force=True))
    every = torch.from_numpy(codec.to_network(np.arange(high + 1)[:, None]))
    log_pi = head.distribution(outputs[: high + 1]).log_prob(every)
    shares = np.bincount(drawn[:, 0], minlength=high + 1) / len(drawn)
    assert log_pi.exp().tolist() == pytest.approx(shares, abs=0.005)
    assert log_pi.exp().sum().item() == pytest.approx(1, abs=1e-5)
    assert torch.autograd.grad(log_pi.sum(), outputs)[0].isfinite().all()


@pytest.mark.parametrize("head", HEADS)
def test_every_head_keeps_the_policy_contract(head):
    choices = {"categorical": spaces.MultiDiscrete([2, 3]), "quantiles": spaces.Discrete(3)}
    action = choices.get(head, spaces.Box(-1, 1, (2,)))
    spec = describe(spaces.Box(-1, 1, (3,)), action)
    policy = PolicyNetwork(ARCHITECTURE.model_copy(update={"spec": spec, "head": head}))
    pi, state = policy({"observation": torch.zeros(5, 3)}, policy.initial_state(5))
    assert state == policy.initial_state(5)
    assert pi.sample().shape == pi.mode().shape == (5, spec.action.size)
    for each in (pi.log_prob(pi.sample()), pi.entropy()):
        assert each.shape == (5,)
        assert each.isfinite().all()
