"""The encoder that an architecture names: flat, composite, or a user's own."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from rollcast.shared.code import user_code
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.data.spec import LATEST_ACTIONS
from rollcast.shared.errors import UserError
from rollcast.shared.networks.encoders.attention import SetAttention
from rollcast.shared.networks.encoders.flat import FlatEncoder
from rollcast.shared.networks.encoders.images import Cnn
from rollcast.shared.networks.encoders.memory import Recurrent
from rollcast.shared.networks.layers import Encoder, Observation, evaluating


class CompositeEncoder(Encoder):
    """A CNN for each image or grid, attention for each set, and the rest as flat features."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        spec = architecture.spec
        self._images, self._sets = architecture.convolved, spec.sets
        self.rest = FlatEncoder(
            architecture, leaving={*self._images, *self._sets, *self._sets.values()}
        )
        cnns = [Cnn(name, architecture) for name in self._images]
        attentions = [SetAttention(name, self.rest.size, architecture) for name in self._sets]
        self._parts: list[Cnn | SetAttention] = [*cnns, *attentions]
        self.images, self.sets = nn.ModuleList(cnns), nn.ModuleList(attentions)
        self.size = self.rest.size + sum(part.size for part in self._parts)

    @property
    def plain(self) -> Encoder:
        return self.rest

    def mute_ignored(self, weight: Tensor) -> None:
        self.rest.mute_ignored(weight[:, : self.rest.size])
        for part in self._parts:
            part.mute_ignored()
            if isinstance(part, SetAttention) and part.situate:
                self.rest.mute_ignored(part.situate.weight)

    def forward(self, observation: Observation) -> Tensor:
        context = self.rest(observation) if self.rest.size else None
        features = [] if context is None else [context]
        for name, cnn in zip(self._images, self.images, strict=True):
            features.append(cnn(observation[name]))
        for (name, mask), attention in zip(self._sets.items(), self.sets, strict=True):
            features.append(attention(observation[name], observation[mask], context))
        return torch.cat(features, dim=1)


class UsersEncoder(Encoder):
    """Its module is made from the arrays' shapes and called with them, nested as in the space."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._nest = ObservationCodec(architecture.spec.observation).nest
        make = user_code.find(architecture.encoder, "algo.encoder")
        shapes = {name: leaf.shape for name, leaf in architecture.spec.seen.items()}
        try:
            self.module = make(self._nest(shapes))
            with torch.no_grad(), evaluating(self):
                features = self({name: torch.zeros(2, *own) for name, own in shapes.items()})
            if not isinstance(self.module, nn.Module) or features.ndim != 2 or len(features) != 2:
                raise TypeError(f"for a batch of 2 it gave the shape {tuple(features.shape)}")
        except Exception as error:
            raise UserError(
                f"algo.encoder: {architecture.encoder} cannot be used ({error!r}). It must be a "
                "torch module that is made from the shapes, and returns [batch, features]."
            ) from None
        self.size = features.shape[1]

    def forward(self, observation: Observation) -> Tensor:
        floats = {name: array.float() for name, array in observation.items()}
        features: Tensor = self.module(self._nest(floats))
        if LATEST_ACTIONS not in observation:
            return features
        return torch.cat([features, observation[LATEST_ACTIONS].flatten(1)], dim=1)


ENCODERS: dict[str, Callable[[Architecture], Encoder]] = {
    "flat": FlatEncoder,
    "composite": CompositeEncoder,
}


def build_encoder(architecture: Architecture) -> Encoder:
    encoder = ENCODERS.get(architecture.encoder, UsersEncoder)(architecture)
    return encoder if architecture.memory == "none" else Recurrent(encoder, architecture)
