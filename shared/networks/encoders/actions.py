"""An action as a network's input."""

import torch
from torch import Tensor, nn

from rollcast.shared.data.masks import choice_table
from rollcast.shared.data.spaces import Leaf


class ActionFeatures(nn.Module):
    """Its numbers as they are, and its choices one-hot."""

    source: Tensor
    value: Tensor

    def __init__(self, action: Leaf) -> None:
        super().__init__()
        self._numbers = action.numbers
        self.size = action.numbers + sum(action.choices)
        source, value = map(torch.from_numpy, choice_table(action.choices)[1].nonzero())
        self.register_buffer("source", action.numbers + source, persistent=False)
        self.register_buffer("value", value.clone(), persistent=False)

    def forward(self, action: Tensor) -> Tensor:
        if self._numbers == self.size:
            return action
        one_hot = action[..., self.source].long() == self.value
        return torch.cat([action[..., : self._numbers].float(), one_hot.float()], dim=-1)
