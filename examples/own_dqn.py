"""The plain DQN of Mnih and others: a single part, a head of its own, and learning from replay.

rollcast train --env CartPole-v1 --algo own_dqn.py:Dqn
"""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from rollcast.algorithm import (
    Algorithm,
    Distribution,
    Field,
    Head,
    OffPolicySettings,
    Optimizer,
    Part,
    PolicyNetwork,
    TdStats,
    polyak_update,
)

ILLEGAL = -1e9  # the value of a choice that is masked


@dataclass
class EpsilonGreedy(Distribution):
    q: Tensor  # [batch, choice]
    epsilon: Tensor

    def mode(self):
        return self.q.argmax(dim=1, keepdim=True)

    def sample(self, random=None):
        explores = torch.from_numpy(random.random((len(self.q), 1))) < self.epsilon
        lots = torch.from_numpy(random.random(self.q.shape)) * (self.q > ILLEGAL)
        return torch.where(explores, lots.argmax(dim=1, keepdim=True), self.mode())

    def masked(self, legal):
        """For environments with action masks. It also keeps targets to the legal choices."""
        return EpsilonGreedy(torch.where(legal.squeeze(1), self.q, ILLEGAL), self.epsilon)

    def log_prob(self, action):
        """Of the softmax, so that it can be cloned into."""
        return self.q.log_softmax(dim=1).gather(1, action).squeeze(1)

    def entropy(self):
        return self.q.new_zeros(len(self.q))


class QHead(Head):
    def __init__(self, features, architecture):
        super().__init__(features, architecture, outputs=architecture.spec.action.choices[0])
        self.register_buffer("epsilon", torch.ones(()))

    def distribution(self, outputs):
        return EpsilonGreedy(outputs, self.epsilon)


class DqnSettings(OffPolicySettings):
    epsilon: float = Field(default=0.3, ge=0, le=1)
    """The share of actions that are random."""
    batch_size: int = 32
    warmup_steps: int = 100


class Dqn(Algorithm):
    Settings = DqnSettings
    data = "replay"
    heads = {"Discrete": QHead}
    parts = {"q": Part()}

    def __init__(self, settings, architecture):
        super().__init__(settings)
        self.policy = PolicyNetwork(architecture)
        self.target = copy.deepcopy(self.policy)
        self.optimizer = Optimizer(self.policy, lr=settings.critic_lr, settings=settings)

    def update_q(self, batch):
        with torch.no_grad():
            target_t = batch.r_t + batch.discount_t * self.target(batch.o_tp1)[0].q.amax(dim=1)
        q_t = self.policy(batch.o_t)[0].q.gather(1, batch.a_t).squeeze(1)
        importance = 1 if batch.importance is None else batch.importance
        self.optimizer.minimize((importance * (q_t - target_t).square()).mean())
        self.policy.head.epsilon.fill_(self.settings.epsilon)
        self.record(epsilon=self.settings.epsilon)
        return TdStats(q_t, target_t)

    def update_targets(self):
        polyak_update(self.target, self.policy, self.settings.tau)
