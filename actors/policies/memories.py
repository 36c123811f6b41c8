"""Keeps what a policy with memory remembers of each slot's episode."""

import torch

from rollcast.shared.networks.policy import PolicyNetwork, State
from rollcast.shared.records import Array


class Memories:
    """They are apart from the network, so they outlast its weights."""

    def __init__(self, network: PolicyNetwork) -> None:
        self._initial = network.initial_state(1)
        self._states = network.initial_state(0)

    def of(self, slots: Array) -> State:
        for name, kept in self._states.items():
            if (lacking := int(slots.max()) + 1 - len(kept)) > 0:
                self._states[name] = torch.cat([kept, self._initial[name].expand(lacking, -1)])
        return {name: kept[torch.tensor(slots)] for name, kept in self._states.items()}

    def keep(self, slots: Array, state: State) -> None:
        for name, kept in self._states.items():
            kept[torch.tensor(slots)] = state[name]

    def reset(self, slots: Array) -> None:
        self.of(slots)
        self.keep(slots, self._initial)
