"""Twin critics that give distributions of returns (Bellemare and others, arXiv 1707.06887)."""

import torch
from torch import Tensor, nn

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.scaling import LARGEST_RETURN
from rollcast.shared.networks.critics import Critic
from rollcast.shared.networks.encoders.actions import ActionFeatures
from rollcast.shared.networks.layers import Observation
from rollcast.shared.networks.residual import ResidualNetwork, UnitLinear
from rollcast.shared.networks.shapes import shaped

ATOMS = 101


@shaped(log_p="twin batch atom", target_p="batch atom", importance="batch")
def cross_entropy(*, log_p: Tensor, target_p: Tensor, importance: Tensor | None = None) -> Tensor:
    """Averaged over the batch and the twins."""
    losses = -(target_p.detach() * log_p).sum(dim=2)
    return (losses if importance is None else importance * losses).mean()


class Twin(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.network = ResidualNetwork(inputs, widths)
        self.logits = UnitLinear(widths[-1], ATOMS, bias=True)


class CategoricalTwinCritic(Critic):
    """Its atoms are fixed, so rewards must be scaled for returns to fit them."""

    atoms: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.actions = ActionFeatures(architecture.spec.action)
        inputs = self.feature_size + self.actions.size
        self._twins = [Twin(inputs, architecture.hidden) for _ in range(2)]
        self.twins = nn.ModuleList(self._twins)
        atoms = torch.linspace(-LARGEST_RETURN, LARGEST_RETURN, ATOMS)
        self.register_buffer("atoms", atoms, persistent=False)

    def forward(self, observation: Observation, action: Tensor) -> Tensor:
        """Q(s, a), of shape [twin, batch], by the running statistics."""
        return self._values(self.inputs(observation, action))

    def values_of_each(self, observation: Observation, actions: Tensor) -> Tensor:
        """The same for several actions: from [draw, batch, size] to [twin, draw, batch]."""
        features = self.features(observation).expand(len(actions), -1, -1)
        inputs = torch.cat([features, self.actions(actions)], dim=2)
        return self._values(inputs.flatten(0, 1)).view(2, *actions.shape[:2])

    def _values(self, inputs: Tensor) -> Tensor:
        logits = [twin.logits(twin.network(inputs)) for twin in self._twins]
        return torch.stack(logits).softmax(dim=2) @ self.atoms

    def inputs(self, observation: Observation, action: Tensor) -> Tensor:
        return torch.cat([self.features(observation), self.actions(action)], dim=1)

    def log_probs(self, inputs: Tensor, *, beside: Tensor) -> Tensor:
        """Of shape [twin, batch, atom], by the statistics of `inputs` and `beside` together."""
        joined, count = torch.cat([inputs, beside]), len(inputs)
        logits = [twin.logits(twin.network(joined, by_batch=True)[:count]) for twin in self._twins]
        return torch.stack(logits).log_softmax(dim=2)

    def loss(self, values: Tensor, targets: Tensor, importance: Tensor | None = None) -> Tensor:
        """Of `log_probs`, against the target's probabilities."""
        return cross_entropy(log_p=values, target_p=targets, importance=importance)

    def after_step(self) -> None:
        for twin in self._twins:
            twin.network.after_step()
            twin.logits.project()

    def scale_values(self, factor: float) -> None:
        """The atoms stay where they are, so the critic learns the new scale."""
