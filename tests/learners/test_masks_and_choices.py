"""Distributions under a mask, and the loss of a hybrid action's choices, against values by hand."""

import math

import pytest
import torch
from gymnasium import spaces

from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.learners.algorithms.dqn import quantile_target
from rollcast.learners.hybrid_actions import choice_loss
from rollcast.learners.trainer import build_algorithm
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.layers import resolve
from rollcast.shared.networks.distributions.quantiles import QuantileValues


def test_dqn_neither_explores_nor_bootstraps_an_illegal_choice():
    z = torch.tensor([[[1.0], [9.0], [3.0], [0.0]]])
    values = QuantileValues(z, torch.tensor(0.3)).masked(
        torch.tensor([[[True, False, True, True]]])
    )
    assert values.mode().item() == 2
    chances = [values.log_prob(torch.tensor([[choice]])).exp().item() for choice in range(4)]
    assert chances == pytest.approx([0.1, 0, 0.8, 0.1])
    target = quantile_target(
        r_t=torch.ones(1),
        discount_t=torch.tensor([0.5]),
        z_tp1=values.z,
        log_pi_tp1=values.soft.logits.squeeze(1).log_softmax(dim=1),
        tau=0.03,
    )
    assert target.item() == pytest.approx(1 + 0.5 * 3)


def test_sacs_entropy_target_counts_the_legal_choices_and_an_empty_mask_allows_all():
    spec = describe(spaces.Box(0, 1, (1,)), spaces.Discrete(8))
    spec.action_mask, config = ("action_mask",), resolve({"algo.name": "sac"})
    sac = build_algorithm(config, architecture_for(config.algo, spec))
    masks = torch.arange(8) < torch.tensor([[1], [2], [0]])
    pi, _ = sac.policy({"observation": torch.zeros(3, 1), "action_mask": masks})
    targets = sac.legal_share(pi) * sac.temperature.target_entropy
    assert targets.tolist() == pytest.approx([0, 0.5 * math.log(2), 0.5 * math.log(8)])


def test_a_choice_is_pushed_by_how_far_it_beats_the_other_draws():
    log_pi_t = torch.zeros(3, 1, requires_grad=True)
    choice_loss(log_pi_t=log_pi_t, q_t=torch.tensor([[1.0], [2.0], [6.0]])).backward()
    advantages = [1 - 4, 2 - 3.5, 6 - 1.5]
    assert log_pi_t.grad.ravel().tolist() == pytest.approx([-each / 3 for each in advantages])
