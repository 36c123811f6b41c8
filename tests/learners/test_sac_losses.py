"""Each expected value is worked out by hand in the comment beside it."""

import pytest
import torch
from torch import tensor

from rollcast.learners.off_policy.critic import critic_loss
from rollcast.learners.off_policy.fit import Fit
from rollcast.learners.sac import losses


def test_the_target_takes_the_smaller_twin_and_the_entropy_bonus():
    target = losses.soft_target(
        r_t=tensor([1.0, 2.0, 3.0]),
        discount_t=tensor([0.5, 0.9, 0.0]),
        q_tp1=tensor([[10.0, 4.0, 99.0], [8.0, 6.0, 99.0]]),
        log_pi_tp1=tensor([-2.0, 1.0, 5.0]),
        temperature=tensor(0.5),
    )
    # 1 + 0.5·(8 + 1); 2 + 0.9·(4 − 0.5); 3 alone, after termination
    assert target.tolist() == pytest.approx([5.5, 5.15, 3.0])


def test_the_critic_loss_sums_the_twins_and_leaves_the_target_alone():
    q_t = tensor([[1.0, 2.0], [4.0, 0.0]], requires_grad=True)
    target_t = tensor([2.0, 2.0], requires_grad=True)
    loss = critic_loss(q_t=q_t, target_t=target_t)
    loss.backward()
    assert loss.item() == 2.25  # ½·((1 + 0)/2 + (4 + 4)/2)
    assert q_t.grad.tolist() == [[-0.5, 0.0], [1.0, -1.0]]
    assert target_t.grad is None


def test_importance_weights_scale_each_samples_error():
    loss = critic_loss(
        q_t=tensor([[1.0, 2.0], [4.0, 0.0]]),
        target_t=tensor([2.0, 2.0]),
        importance=tensor([1, 0.25]),
    )
    assert loss.item() == 1.5  # ½·((1 + 0)/2 + (4 + 1)/2)


def test_the_policy_loss_follows_the_smaller_twin_and_leaves_the_temperature_alone():
    q_t = tensor([[1.0, 5.0], [3.0, 2.0]], requires_grad=True)
    temperature = tensor(0.5, requires_grad=True)
    loss = losses.policy_loss(q_t=q_t, log_pi_t=tensor([-2.0, 4.0]), temperature=temperature)
    loss.backward()
    assert loss.item() == -1.0  # ((−1 − 1) + (2 − 2))/2
    assert q_t.grad.tolist() == [[-0.5, 0.0], [0.0, -0.5]]
    assert temperature.grad is None


@pytest.mark.parametrize(("log_pi", "gradient"), [([-1.0, -3.0], 3.0), ([2.0, 4.0], -2.0)])
def test_the_temperature_falls_while_entropy_is_above_its_target(log_pi, gradient):
    found = losses.temperature_gradient(log_pi_t=tensor(log_pi), target_entropy=-1.0)
    assert found.item() == gradient  # entropy − target


def test_the_figures_of_a_fit():
    fit = Fit(q_t=torch.tensor([[1.0, 2.0], [3.0, -2.0]]), target_t=torch.tensor([1.0, 0.0]))
    figures = fit.metrics()
    assert figures.pop("twin_loss").tolist() == [1, 2]
    assert {name: value.mean().item() for name, value in figures.items()} == {
        "q_mean": 1,
        "q_min": -2,
        "q_max": 3,
        "q_gap": 3,
        "q_target": 0.5,
        "td_error": 1.5,
    }
