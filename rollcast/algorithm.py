"""The names to write an algorithm with, for `--algo file.py:Reinforce`.

```python
class Reinforce(Algorithm):
    Settings = OnPolicySettings
    data = "rollouts"
    heads = {"Discrete": "categorical"}
    parts = {"policy": Part()}

    def __init__(self, settings, architecture):
        super().__init__(settings)
        self.policy = PolicyNetwork(architecture)
        self.optimizer = Optimizer(self.policy, lr=settings.policy_lr, settings=settings)

    def update_policy(self, rollout):  # for episodes of one step
        pi, _ = self.policy(rollout.observations_at(rollout.before))
        self.optimizer.minimize(-(rollout.r_t * pi.log_prob(rollout.a_t)).mean())
        self.record(reward=rollout.r_t)
```
"""

from pydantic import Field

from rollcast.learners.advantages import Minibatch, compute_advantages
from rollcast.learners.algorithm import Algorithm, Part
from rollcast.learners.batches import Batch, Rollout
from rollcast.learners.optimizer import Optimizer
from rollcast.learners.td_stats import TdStats
from rollcast.shared.config.algo_settings import OffPolicySettings, OnPolicySettings
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.networks.critics import TwinCritic, ValueCritic
from rollcast.shared.networks.distributions.base import Distribution
from rollcast.shared.networks.heads import Head
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.shapes import shaped
from rollcast.shared.networks.weights import polyak_update

__all__ = [  # noqa: RUF022 (by what they are for)
    # To declare it
    "Algorithm",
    "Part",
    "OffPolicySettings",
    "OnPolicySettings",
    "Field",
    # Its networks
    "PolicyNetwork",
    "TwinCritic",
    "ValueCritic",
    "Head",
    "Distribution",
    # Its updates
    "Optimizer",
    "TdStats",
    "compute_advantages",
    "polyak_update",
    "shaped",
    # What it is given, for annotations
    "Architecture",
    "Batch",
    "Rollout",
    "Minibatch",
]
