"""Memory: a GRU over another encoder's features, and over the actions that were taken."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.windows import POSITION, PREVIOUS_ACTION
from rollcast.shared.networks.encoders.actions import ActionFeatures
from rollcast.shared.networks.layers import Encoder, Observation
from rollcast.shared.networks.windows import picked

_CHANGE_GAIN = 8.0  # a step moves most numbers by a small share of their spread


class Recurrent(Encoder):
    """Its features are the GRU's inputs and its output, so a policy need not wait for it to learn.

    Those inputs are the other encoder's features, how any plain numbers have changed since the
    step before, and the previous action. A state has a row for each agent, which starts as zeros:
    the GRU's state, those plain numbers, a 1, and the action.
    """

    def __init__(self, inner: Encoder, architecture: Architecture) -> None:
        super().__init__()
        self.inner, self._names = inner, list(architecture.spec.seen)
        self.actions = ActionFeatures(architecture.spec.action)
        self._plain = inner.plain.size if inner.plain else 0
        inputs = inner.size + self._plain + self.actions.size
        self.gru = nn.GRU(inputs, architecture.memory_width, batch_first=True)
        self.size = inputs + self.gru.hidden_size
        self._state_sizes = [self.gru.hidden_size, self._plain, 1, self.actions.size]
        self.state_size = sum(self._state_sizes)

    def mute_ignored(self, weight: Tensor) -> None:
        for each in (weight, self.gru.get_parameter("weight_ih_l0")):
            self.inner.mute_ignored(each[:, : self.inner.size])
            if plain := self.inner.plain:
                plain.mute_ignored(each[:, self.inner.size :][:, : self._plain])

    def forward(self, observation: Observation) -> Tensor:
        """Of windows, each from the initial state. Any other observation begins an episode."""
        if POSITION not in observation:
            first = observation[self._names[0]]
            return self.step(
                observation, torch.zeros(len(first), self.state_size).to(first.device)
            )[0]
        actions = self.actions(observation[PREVIOUS_ACTION])
        steps = {name: observation[name].flatten(0, 1) for name in self._names}
        features = self.inner(steps).unflatten(0, actions.shape[:2])
        change = pad(features[..., : self._plain].diff(dim=1), (0, 0, 1, 0))
        inputs = _inputs(features, change, pad(actions[:, 1:], (0, 0, 1, 0)))
        outputs, _ = self.gru(inputs)
        return picked(torch.cat([inputs, outputs], dim=2), observation[POSITION])

    def step(self, observation: Observation, state: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the next state, which `with_action` has yet to complete."""
        hidden, before, has_begun, action = state.split(self._state_sizes, dim=1)
        features = self.inner(observation)
        plain = features[:, : self._plain]
        inputs = _inputs(features, has_begun * (plain - before), action)
        hidden = self._cell(inputs, hidden)
        state = torch.cat([hidden, plain, torch.ones_like(has_begun), action], dim=1)
        return torch.cat([inputs, hidden], dim=1), state

    def with_action(self, state: Tensor, action: Tensor) -> Tensor:
        return torch.cat([state[:, : -self.actions.size], self.actions(action)], dim=1)

    def _cell(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        return torch.gru_cell(inputs, hidden, *self.gru.parameters())


def _inputs(features: Tensor, change: Tensor, action: Tensor) -> Tensor:
    return torch.cat([features, (_CHANGE_GAIN * change).asinh(), action], dim=-1)
