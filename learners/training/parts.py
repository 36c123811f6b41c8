"""Sorts an algorithm's networks and optimisers into its parts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import nn

from rollcast.learners.algorithm import Algorithm
from rollcast.learners.optimizer import Optimizer
from rollcast.learners.td_stats import TdStats
from rollcast.learners.user_algorithms.mistakes import mistake
from rollcast.shared.records import PARTS, PartName

T = TypeVar("T")


@dataclass(frozen=True)
class BoundPart:
    """A part of one instance of an algorithm."""

    name: str  # as the algorithm calls it
    update: Callable[[Any], TdStats | None]
    shared: frozenset[str]  # attributes
    owned: frozenset[str]  # those, its private ones and its optimisers
    optimizers: list[Optimizer]  # the first one's steps are the part's updates

    def set_training(self, is_training: bool) -> None:
        """Only the networks that it trains ever leave evaluation mode."""
        for optimizer in self.optimizers:
            for network in optimizer.networks:
                network.train(is_training)


def bind_parts(algorithm: Algorithm[Any]) -> dict[PartName, BoundPart]:
    """By the learner that trains each: a single part is the critic learner's, whatever its name.

    Raises UserError for anything that the split would lose.
    """
    kind = type(algorithm)
    attributes = {key.partition(".")[0] for key in algorithm.state_dict()}
    declared = PARTS if len(algorithm.parts) > 1 else list(algorithm.parts)
    parts = {}
    for role, name in zip(PARTS, declared, strict=False):
        part = algorithm.parts[name]
        owned = {*part.shared, *part.private}
        if missing := [each for each in sorted(owned) if not hasattr(algorithm, each)]:
            raise mistake(kind, f"its {name} part names {missing[0]}, which it does not have")
        if len(declared) == 1:
            owned = attributes
        optimizers = _optimizers_of(algorithm, owned)
        if not optimizers:
            raise mistake(kind, f"no Optimizer trains anything in its {name} part")
        parts[role] = BoundPart(
            name=name,
            update=getattr(algorithm, f"update_{name}"),
            shared=frozenset(part.shared),
            owned=frozenset(owned | optimizers.keys()),
            optimizers=list(optimizers.values()),
        )
    for attribute in sorted(attributes):
        owners = sum(attribute in part.owned for part in parts.values())
        if owners != 1:
            where = "both of its parts" if owners else "neither of its parts"
            raise mistake(kind, f"{attribute} is in {where}. Name it in the Part that trains it")
    return parts


def within(tensors: Mapping[str, T], attributes: frozenset[str]) -> dict[str, T]:
    """The entries of a state dict that belong to those attributes."""
    return {key: value for key, value in tensors.items() if key.partition(".")[0] in attributes}


def _optimizers_of(algorithm: nn.Module, attributes: set[str]) -> dict[str, Optimizer]:
    tensors = within(algorithm.state_dict(keep_vars=True), frozenset(attributes)).values()
    own = {id(tensor) for tensor in tensors}
    return {
        name: child
        for name, child in algorithm.named_children()
        if isinstance(child, Optimizer) and any(id(each) in own for each in child.trained)
    }
