"""Their returns and losses, against values worked by hand."""

import math

import numpy as np
import pytest
import torch
from torch import tensor

from rollcast.learners import advantages
from rollcast.learners.algorithms import ppo, td3
from rollcast.shared.networks.critics import ValueCritic
from tests.samples import ARCHITECTURE


def returns(rho):
    """Steps 0, 2 and 3 are an episode that terminates. Step 1 is another, which is cut off."""
    return advantages.vtrace(
        v_t=tensor([1.0, 0, 2, 4]),
        v_tp1=tensor([2.0, 8, 4, 99]),
        r_t=tensor([1.0, 1, 2, 8]),
        discount_t=tensor([0.5, 0.5, 0.5, 0]),
        rho_t=tensor(rho),
        successor=np.array([2, -1, 3, -1]),
        gae_lambda=0.5,
    )


def test_long_interleaved_episodes_get_what_the_recursion_gives():
    torch.manual_seed(0)
    v_t, v_tp1, r_t, discount_t, rho_t = torch.rand(5, 300, dtype=torch.float64)
    discount_t, rho_t = 1 - discount_t / 50, 1 - rho_t / 50
    successor = np.arange(300) + 3
    successor[[40, 41, 200, 297, 298, 299]] = -1
    expected = r_t + discount_t * v_tp1 - v_t
    for t in np.flatnonzero(successor >= 0)[::-1]:
        expected[t] += discount_t[t] * 0.99 * rho_t[t + 3] * expected[t + 3]
    steps = {"v_t": v_t, "v_tp1": v_tp1, "r_t": r_t, "discount_t": discount_t, "rho_t": rho_t}
    _, advantage_t = advantages.vtrace(**steps, successor=successor, gae_lambda=0.99)
    torch.testing.assert_close(advantage_t, expected)


def test_on_policy_the_advantage_is_gae():
    target, advantage = returns([1.0, 1, 1, 1])  # δ is 1, 5, 2 and 4
    assert advantage.tolist() == [1 + 0.25 * 3, 5, 2 + 0.25 * 4, 4]
    assert target.tolist() == [2.75, 5, 5, 8]


def test_off_policy_an_unlikely_action_cuts_the_trace_and_its_own_target():
    target, advantage = returns([1.0, 1, 0.5, 0.25])
    assert advantage.tolist() == [1 + 0.25 * 0.5 * 2.25, 5, 2 + 0.25 * 0.25 * 4, 4]
    assert target.tolist() == [2.28125, 5, 2 + 0.5 * 2.25, 4 + 0.25 * 4]


def test_importance_is_truncated_at_one():
    rho = advantages.truncated_importance(
        log_pi_t=tensor([0.2, 0.8]).log(), log_mu_t=tensor([0.4, 0.4]).log()
    )
    assert rho.tolist() == pytest.approx([0.5, 1])


def test_the_clip_removes_the_gradient_only_where_the_step_has_already_gone_too_far():
    ratio = tensor([1.5, 0.5, 1.5, 0.5], requires_grad=True)
    advantage, rho = tensor([1.0, 1, -1, -1]), tensor([1.0, 0.5, 1, 1])
    loss = ppo.policy_loss(ratio_t=ratio, advantage_t=advantage, rho_t=rho, clip=0.2)
    assert loss.item() == pytest.approx(-(1.2 + 0.25 - 1.5 - 0.8) / 4)
    assert torch.autograd.grad(loss, ratio)[0].tolist() == [0, -0.125, 0.25, 0]


def test_rescaling_the_value_function_follows_the_targets_and_changes_no_value():
    value, observation = ValueCritic(ARCHITECTURE), {"observation": torch.randn(5, 2)}
    before = value(observation)
    for _ in range(100):
        value.rescale(tensor([90.0, 110]))
    value.rescale(tensor([math.inf]))
    assert (value.shift.item(), value.scale.item()) == pytest.approx((100, 10), rel=1e-3)
    torch.testing.assert_close(value(observation), before, atol=1e-3, rtol=0)


def test_td3_smooths_with_bounded_noise_and_trusts_the_lower_twin():
    smoothed = td3.smoothed(a_tp1=tensor([[0, 0, 0.75]]), noise=tensor([[0.25, -2, 2]]), clip=0.5)
    assert smoothed.tolist() == [[0.25, -0.5, 1]]
    q = tensor([[4.0, 2], [6, 1]])
    assert td3.clipped_target(
        r_t=tensor([1.0, 1]), discount_t=tensor([0.5, 0]), q_tp1=q
    ).tolist() == [3, 1]
