import math

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import distributions, nn

from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.data.scaling import Scale
from rollcast.shared.data.spaces import ActionCodec
from rollcast.shared.networks.categorical import CategoricalHead
from rollcast.shared.networks.flat import FlatEncoder
from rollcast.shared.networks.gaussian import (
    ClippedHead,
    GaussianHead,
    clipped_log_prob,
    squashed_sample,
)
from rollcast.shared.networks.layers import Average, MlpEnsemble
from rollcast.shared.networks.standardised import adopt_scales
from tests.samples import ARCHITECTURE


def test_the_tanh_correction_matches_a_value_worked_by_hand():
    action, log_pi = squashed_sample(*torch.tensor([[0.5], [math.log(2)], [0.25]]))
    # u = 1, so log N(1; 0.5, 2) = -1.643336, and log(1 - tanh²1) = -0.867562.
    assert action.item() == pytest.approx(0.761594, abs=1e-6)
    assert log_pi.item() == pytest.approx(-1.643336 + 0.867562, abs=1e-5)


def test_the_tanh_correction_matches_torchs_own_distribution():
    generator = torch.Generator().manual_seed(0)
    mean, log_std, noise = 0.5 * torch.randn(3, 50, 4, dtype=torch.float64, generator=generator)
    action, log_pi = squashed_sample(mean, log_std, noise)
    squashed = distributions.TransformedDistribution(
        distributions.Normal(mean, log_std.exp()), distributions.TanhTransform()
    )
    torch.testing.assert_close(log_pi, squashed.log_prob(action).sum(dim=1))


def test_an_action_at_its_bound_has_a_finite_log_probability_and_gradient():
    mean = torch.tensor([[60.0], [-60.0]], requires_grad=True)
    action, log_pi = squashed_sample(mean, torch.zeros(2, 1), torch.zeros(2, 1))
    assert action.flatten().tolist() == [1, -1]
    expected = -0.5 * math.log(2 * math.pi) + 120 - math.log(4)
    assert log_pi.tolist() == pytest.approx([expected, expected])
    assert torch.autograd.grad(log_pi.sum(), mean)[0].flatten().tolist() == [2, -2]


def test_log_std_stays_within_its_bounds():
    head = GaussianHead(2, ARCHITECTURE.model_copy(update={"log_std_bounds": (-3, 1)}))
    for bias, expected in ((1e3, 1), (-1e3, -3)):
        nn.init.constant_(head.layers[-1].bias, bias)
        assert head(torch.zeros(1, 2))[1].item() == expected


def test_each_member_of_an_ensemble_is_an_mlp_of_its_own():
    ensemble, inputs = MlpEnsemble(2, 3, [4], 1), torch.randn(5, 3)
    for member, outputs in enumerate(ensemble(inputs)):
        hidden = (inputs @ ensemble.weight_0[member] + ensemble.bias_0[member]).relu()
        expected = hidden @ ensemble.weight_1[member] + ensemble.bias_1[member]
        torch.testing.assert_close(outputs, expected)
    assert not torch.equal(*ensemble.weight_0)


def test_a_soft_update_averages_parameters_and_leaves_buffers():
    average, online = nn.BatchNorm1d(1), nn.BatchNorm1d(1)
    nn.init.constant_(online.weight, 11)
    online.running_mean.fill_(5)
    Average(average, online).update(0.1)
    assert (average.weight.item(), average.running_mean.item()) == (2, 0)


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
    log_pi = clipped_log_prob(torch.tensor(0.5), torch.tensor(0.5).log(), actions)
    # The bounds are 1 and 3 standard deviations away, and 0 is at a density of φ(1)/0.5.
    assert log_pi[:, 0].exp().tolist() == pytest.approx([0.158655, 0.001350, 0.483941], abs=1e-6)


def test_choices_of_unequal_counts_are_drawn_and_judged_independently():
    spec = describe(spaces.Discrete(2), spaces.MultiDiscrete([2, 3]))
    head = CategoricalHead(2, ARCHITECTURE.model_copy(update={"spec": spec}))
    outputs = torch.tensor([0.2, 0.8, 0.5, 0.25, 0.25]).log().expand(20_000, -1)
    drawn = head.choose(outputs, torch.from_numpy(head.noise(np.random.default_rng(0), 20_000)))
    shares = torch.cat([column.bincount() / 20_000 for column in drawn.T])
    torch.testing.assert_close(shares, outputs[0].exp(), atol=0.015, rtol=0)
    log_pi, entropy = head.judge(outputs[:1], torch.tensor([[1, 2]]))
    assert (log_pi.exp().item(), entropy.item()) == pytest.approx((0.2, 0.500402 + 1.039721))


@pytest.mark.parametrize("high", [0, 1, 2, 7, 255])
@pytest.mark.parametrize("log_std", [-3.0, -0.5])
def test_a_rounded_action_has_the_probability_with_which_it_is_drawn(high, log_std):
    spec = describe(spaces.Discrete(2), spaces.Box(0, high, (1,), np.int64))
    head = ClippedHead(2, ARCHITECTURE.model_copy(update={"spec": spec}))
    head.narrow(np.exp(log_std))
    codec, outputs = ActionCodec(spec.action), torch.full((100_000, 1), 0.1, requires_grad=True)
    noise = torch.from_numpy(head.noise(np.random.default_rng(0), len(outputs)))
    drawn = codec.from_network(head.choose(outputs, noise).numpy(force=True))
    every = torch.from_numpy(codec.to_network(np.arange(high + 1)[:, None]))
    log_pi, _ = head.judge(outputs[: high + 1], every)
    shares = np.bincount(drawn[:, 0], minlength=high + 1) / len(drawn)
    assert log_pi.exp().tolist() == pytest.approx(shares, abs=0.005)
    assert log_pi.exp().sum().item() == pytest.approx(1, abs=1e-5)
    assert torch.autograd.grad(log_pi.sum(), outputs)[0].isfinite().all()
