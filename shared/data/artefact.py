"""A policy as it is published and stored: weights, and all that is needed to run them."""

from typing import Annotated, Literal

from pydantic import Field

from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.records import Count, Record, Tensors, stored_as

Scaling = Literal["measured", "fixed"]
Torso = Literal["mlp", "layer_norm", "residual"]
Cnn = Literal["squeezed", "nature", "impala"]
Memory = Literal["none", "gru"]
CriticKind = Literal["twin", "categorical", "policy"]


class Architecture(Record):
    """The shape of a policy network."""

    spec: PolicySpec
    encoder: str = "flat"  # or "composite", or an import path
    head: str = "gaussian"  # or another of the built-in heads, or an import path
    torso: Torso = "mlp"
    cnn: Cnn = "squeezed"
    hidden: tuple[int, ...]
    attention_width: int = 64
    attention_layers: int = 0
    memory: Memory = "none"
    memory_width: int = 64
    log_std_bounds: tuple[float, float] = (-20.0, 2.0)
    normalize_observations: bool
    scaling: Scaling = "fixed"  # as it was for every artefact that does not say

    @property
    def has_built_in_encoder(self) -> bool:
        return self.encoder in ("flat", "composite")

    @property
    def convolved(self) -> list[str]:
        """The arrays that go through a CNN."""
        if self.encoder != "composite":
            return []
        has_grids = self.cnn != "squeezed" and self.scaling == "measured"
        return self.spec.images + (self.spec.grids if has_grids else [])


class Artefact(Record):
    """Self-describing weights. The version is the number of the bundle that produced them."""

    version: Count
    architecture: Annotated[Architecture, stored_as("blueprint")]
    tensors: Tensors
    critic: Tensors | None = None  # its Q-functions, in a run with a shield
    critic_kind: CriticKind = "twin"
    reward_scale: float = Field(default=1.0, gt=0)  # that they have learnt under
