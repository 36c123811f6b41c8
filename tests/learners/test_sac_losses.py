"""Each expected value is worked out by hand in the comment beside it."""

import pytest
import torch
from torch import tensor

from rollcast.learners.algorithms import sac
from rollcast.learners.td_stats import TdStats
from rollcast.learners.temperature import temperature_loss
from rollcast.shared.networks.critics import squared_error


def test_the_target_has_the_entropy_bonus():
    target = sac.soft_target(
        r_t=tensor([1.0, 2.0, 3.0]),
        discount_t=tensor([0.5, 0.9, 0.0]),
        q_tp1=tensor([8.0, 4.0, 99.0]),
        log_pi_tp1=tensor([-2.0, 1.0, 5.0]),
        alpha=tensor(0.5),
    )
    # 1 + 0.5·(8 + 1); 2 + 0.9·(4 − 0.5); 3 alone, after termination
    assert target.tolist() == pytest.approx([5.5, 5.15, 3.0])


def test_the_critic_loss_sums_the_twins_and_leaves_the_target_alone():
    q_t = tensor([[1.0, 2.0], [4.0, 0.0]], requires_grad=True)
    target_t = tensor([2.0, 2.0], requires_grad=True)
    loss = squared_error(values=q_t, targets=target_t)
    loss.backward()
    assert loss.item() == 2.25  # ½·((1 + 0)/2 + (4 + 4)/2)
    assert q_t.grad.tolist() == [[-0.5, 0.0], [1.0, -1.0]]
    assert target_t.grad is None


def test_importance_weights_scale_each_samples_error():
    loss = squared_error(
        values=tensor([[1.0, 2.0], [4.0, 0.0]]),
        targets=tensor([2.0, 2.0]),
        importance=tensor([1, 0.25]),
    )
    assert loss.item() == 1.5  # ½·((1 + 0)/2 + (4 + 1)/2)


def test_the_policy_loss_leaves_the_temperature_alone():
    q_t = tensor([1.0, 2.0], requires_grad=True)
    temperature = tensor(0.5, requires_grad=True)
    loss = sac.policy_loss(q_t=q_t, log_pi_t=tensor([-2.0, 4.0]), alpha=temperature)
    loss.backward()
    assert loss.item() == -1.0  # ((−1 − 1) + (2 − 2))/2
    assert q_t.grad.tolist() == [-0.5, -0.5]
    assert temperature.grad is None


@pytest.mark.parametrize(("log_pi", "gradient"), [([-1.0, -3.0], 3.0), ([2.0, 4.0], -2.0)])
def test_the_temperature_falls_while_entropy_is_above_its_target(log_pi, gradient):
    log_alpha = tensor(0.5, requires_grad=True)
    temperature_loss(log_alpha=log_alpha, log_pi_t=tensor(log_pi), target_entropy=-1).backward()
    assert log_alpha.grad.item() == gradient  # entropy − target


def test_the_metrics_of_td_errors():
    td = TdStats(q_t=torch.tensor([[1.0, 2.0], [3.0, -2.0]]), target_t=torch.tensor([1.0, 0.0]))
    metrics = td.metrics()
    assert metrics.pop("twin_loss").tolist() == [1, 2]
    assert {name: value.mean().item() for name, value in metrics.items()} == {
        "q_mean": 1,
        "q_min": -2,
        "q_max": 3,
        "q_gap": 3,
        "q_target": 0.5,
        "td_error": 1.5,
    }


@pytest.mark.parametrize("q_t", [torch.zeros(3, 1), torch.zeros(2, 3), torch.zeros(())])
def test_a_loss_refuses_a_shape_that_would_broadcast(q_t):
    with pytest.raises(ValueError, match=r"policy_loss: q_t has the shape .* should have \[batch"):
        sac.policy_loss(q_t=q_t, log_pi_t=torch.zeros(3), alpha=tensor(1.0))


def test_a_loss_refuses_batches_of_different_lengths():
    with pytest.raises(ValueError, match=r"log_pi_t has the shape \[1\], and should have \[3\]"):
        sac.policy_loss(q_t=torch.zeros(3), log_pi_t=torch.zeros(1), alpha=tensor(1.0))
