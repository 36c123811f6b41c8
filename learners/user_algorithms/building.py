"""Builds a user's algorithm, and checks that checkpoints and actors get all that it learns."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rollcast.learners.algorithm import Algorithm
from rollcast.learners.training.parts import bind_parts
from rollcast.learners.user_algorithms.declaration import (
    declaration_of_class,
    find_algorithm,
    settings_of_class,
)
from rollcast.learners.user_algorithms.mistakes import blamed, mistake
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Architecture, Artefact
from rollcast.shared.networks.critics import TwinCritic
from rollcast.shared.networks.distributions.base import Distribution
from rollcast.shared.networks.policy import PolicyNetwork, network_of
from rollcast.shared.networks.weights import as_tensors, weights_of

log = logging.getLogger(__name__)

_TORCHS_OWN = vars(nn.Module()).keys()


def build_own(config: Config, architecture: Architecture) -> Algorithm[Any]:
    path = config.algo.name
    kind = find_algorithm(path)
    declared = declaration_of_class(kind, path)
    if (declared.parts, declared.data) != (config.algorithm.parts, config.algorithm.data):
        raise mistake(kind, "its parts or its data are not those that the run began with")
    with blamed(path):
        settings = settings_of_class(kind, config.algo)
        settings.require_fit(architecture.spec)
        algorithm = kind(settings, architecture)  # type: ignore[call-arg]
        _require_checkpointable(algorithm)
        with torch.random.fork_rng(devices=[]):
            _require_usable_by_actors(algorithm, architecture)
    *_, publisher = bind_parts(algorithm).values()
    if config.calf.is_on:
        _require_critic_for_shield(algorithm, publisher.owned)
    return algorithm


class PlainAttributes:
    """Watches an algorithm's plain numbers, which a checkpoint would not hold if they changed."""

    def __init__(self, algorithm: Algorithm[Any]) -> None:
        self._algorithm = algorithm
        attributes = _attributes_of(algorithm).items()
        self._first = {name: own for name, own in attributes if isinstance(own, int | float)}

    def warn_of_changes(self) -> None:
        for name, first in list(self._first.items()):
            if getattr(self._algorithm, name, first) is not first:
                del self._first[name]
                log.warning(
                    "%s.%s changes in training, and will be back at %r after a restart. To have "
                    "checkpoints hold it, use register_buffer.",
                    *(type(self._algorithm).__name__, name, first),
                )


def _attributes_of(algorithm: nn.Module) -> dict[str, object]:
    return {name: own for name, own in vars(algorithm).items() if name not in _TORCHS_OWN}


def _require_checkpointable(algorithm: Algorithm[Any]) -> None:
    kind = type(algorithm)
    stored = {id(tensor) for tensor in algorithm.state_dict(keep_vars=True).values()}
    for name, value in _attributes_of(algorithm).items():
        for each in _state_in(value) if name != "metrics" else ():
            if isinstance(each, torch.optim.Optimizer):
                cure = "Use rollcast.algorithm.Optimizer, and not one of torch's"
            elif id(each) not in stored:
                cure = "Use register_buffer for a tensor, and nn.ModuleList for a list of networks"
            else:
                continue
            raise mistake(kind, f"a checkpoint would lose self.{name}. {cure}")


def _state_in(value: object) -> Iterator[Tensor | torch.optim.Optimizer]:
    if isinstance(value, Tensor | torch.optim.Optimizer):
        yield value
    elif isinstance(value, nn.Module):
        yield from value.state_dict(keep_vars=True).values()
    elif isinstance(value, Mapping | list | tuple | set):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _state_in(inner)


def _require_usable_by_actors(algorithm: Algorithm[Any], architecture: Architecture) -> None:
    """Does what an actor will do: builds the policy from its weights, and acts."""
    kind, policy = type(algorithm), getattr(algorithm, "policy", None)
    if type(policy) is not PolicyNetwork:
        raise mistake(kind, "self.policy must be the PolicyNetwork that actors run, as it is")
    try:
        weights = weights_of(policy.whole())
        acting = network_of(Artefact(version=0, architecture=architecture, tensors=weights))
    except RuntimeError:
        raise mistake(kind, "self.policy must be built from the architecture as given") from None

    head, spec = type(acting.head), architecture.spec
    with torch.no_grad():
        blank = as_tensors({name: np.zeros(2, own.field) for name, own in spec.inputs.items()})
        if not isinstance(pi := acting.head(acting.encoder(blank)), Distribution):
            raise mistake(head, "its distribution method must return a Distribution")
        if spec.action_mask and type(pi).masked is Distribution.masked:
            raise mistake(
                type(pi), "this environment has action masks, so it needs a method masked(legal)"
            )
        pi, _ = acting(blank)
        actions = {"mode": pi.mode(), "sample": pi.sample(np.random.default_rng(0))}
    wanted = (2, spec.action.size), torch.float32 if spec.action.numbers else torch.int64
    for method, action in actions.items():
        found = (tuple(action.shape), action.dtype) if isinstance(action, Tensor) else type(action)
        if found != wanted:
            raise mistake(
                head,
                f"for a batch of 2, these {spec.action.kind} actions need the shape and dtype "
                f"{wanted}, and its distribution's {method} gave {found}",
            )


def _require_critic_for_shield(algorithm: Algorithm[Any], published: frozenset[str]) -> None:
    shared = (name for part in algorithm.parts.values() for name in part.shared)
    is_twin = isinstance(getattr(algorithm, "critic", None), TwinCritic)
    if not (is_twin and "critic" in {*published, *shared}):
        raise mistake(
            type(algorithm),
            "the shield of calf.nominal needs a shared TwinCritic called self.critic",
        )
