"""An algorithm's weights, by part: sharing, snapshotting, rescaling and publishing them."""

import copy
from collections.abc import Collection, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from rollcast.learners.algorithm import Algorithm
from rollcast.learners.training.parts import bind_parts, within
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.data.bundle import Snapshot
from rollcast.shared.errors import UserError
from rollcast.shared.networks.critics import Critic
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.standardised import scaling_layers
from rollcast.shared.networks.weights import PolyakAverage, as_arrays, as_tensors
from rollcast.shared.records import PartName, Tensors

_REWARD_SCALE = "reward_scale"  # beside the weights that a part shares
_PUBLISHED = "published"


@runtime_checkable
class InRewardUnits(Protocol):
    def scale_values(self, factor: float) -> None: ...


class AlgorithmState:
    def __init__(self, algorithm: Algorithm[Any], device: torch.device) -> None:
        self.algorithm = algorithm
        self.parts = bind_parts(algorithm)
        *_, self.publisher = self.parts
        self._owned = {name: part.owned for name, part in self.parts.items()}
        self._shared = frozenset().union(*(part.shared for part in self.parts.values()))
        self._in_reward_units = [m for m in algorithm.modules() if isinstance(m, InRewardUnits)]

        # Off-policy, actors run an average of the whole policy. On-policy, they must run it as is.
        self._policy = self.published = algorithm.policy.whole()
        if isinstance(algorithm.settings, OffPolicySettings):
            self.published = copy.deepcopy(self._policy)
            algorithm.add_module(_PUBLISHED, self.published)
            self._owned[self.publisher] |= {_PUBLISHED}

        algorithm.to(device).eval()
        self._average = PolyakAverage(self.published, self._policy)
        self.gpus = [device] if device.type == "cuda" else []
        self.reward_scale: float | None = None  # that its values are in
        self._mode: tuple[PartName | None, bool] = None, False

    def set_training(self, part: PartName | None, *, is_policy_held: bool = False) -> None:
        """Puts that part's networks in training mode, and all others in evaluation mode."""
        before, _ = self._mode
        if self._mode == (part, is_policy_held):
            return
        if before:
            self.parts[before].set_training(False)
        if part:
            self.parts[part].set_training(True)
        if is_policy_held:  # the critic may share its encoder
            self._policy.eval()
        self._mode = part, is_policy_held

    def rescale(self, reward_scale: float | None) -> None:
        """What has been learnt stays as it is, in the environment's units."""
        if reward_scale and self.reward_scale and reward_scale != self.reward_scale:
            for module in self._in_reward_units:
                module.scale_values(reward_scale / self.reward_scale)
        self.reward_scale = reward_scale or self.reward_scale

    def update_published(self) -> None:
        if self.published is not self._policy:
            self._average.update(self.algorithm.settings.publish_tau)

    def start_from(self, earlier: PolicyNetwork) -> None:
        """Every policy becomes that one, and every critic starts with its encoder."""
        for module in self.algorithm.modules():
            if isinstance(module, PolicyNetwork):
                module.whole().load_state_dict(earlier.state_dict())
            elif isinstance(module, Critic):
                module.encoder.load_state_dict(earlier.encoder.state_dict())
        self.published.load_state_dict(earlier.state_dict())
        for layer in scaling_layers(self.algorithm):
            layer.freeze()

    def is_finite(self, part: PartName) -> bool:
        networks = (network for each in self.parts[part].optimizers for network in each.networks)
        tensors = [each for network in networks for each in network.state_dict().values()]
        # x·0 is NaN for just those x that are not finite, and a sum of zeros cannot overflow.
        return not sum((tensor * 0).sum() for tensor in tensors)

    def share(self, part: PartName) -> Tensors:
        """The weights that the other part needs."""
        weights = as_arrays(self._tensors_of(self.parts[part].shared))
        return weights | {_REWARD_SCALE: np.array(self.reward_scale or 0.0)}

    def receive(self, shared: Tensors) -> None:
        """The other part may be a bundle ahead or behind, so this first takes on its units."""
        weights = dict(shared)
        self.rescale(weights.pop(_REWARD_SCALE).item())
        own = self._tensors_of({name.partition(".")[0] for name in weights})
        for name, tensor in as_tensors(weights).items():
            own[name].copy_(tensor)

    def snapshot(self, part: PartName) -> Snapshot:
        """All that a successor needs: the part's own state, and its copy of the other's weights."""
        tensors = within(self.algorithm.state_dict(), self._owned[part] | self._shared)
        # Unchecked, since it may not be finite.
        return Snapshot.model_construct(
            bundle=0, tensors=as_arrays(tensors), reward_scale=self.reward_scale
        )

    def restore(self, snapshots: Mapping[PartName, Snapshot]) -> None:
        """Each part's own snapshot wins over the other's copy of its weights."""
        for index, (part, snapshot) in enumerate(snapshots.items()):
            self._require_fit(part, snapshot.tensors)
            if index == 0:
                self.reward_scale, tensors = snapshot.reward_scale, snapshot.tensors
            else:
                self.rescale(snapshot.reward_scale)
                tensors = within(snapshot.tensors, self._owned[part])
            self.algorithm.load_state_dict(as_tensors(tensors), strict=False)

    def _tensors_of(self, attributes: Collection[str]) -> dict[str, Tensor]:
        """Their entries of the state dict, without the cost of all the others."""
        tensors: dict[str, Tensor] = {}
        for name in sorted(attributes):
            if isinstance(own := getattr(self.algorithm, name), nn.Module):
                own.state_dict(destination=tensors, prefix=f"{name}.")
            elif isinstance(own, Tensor):
                tensors[name] = own.detach()
        return tensors

    def _require_fit(self, part: PartName, stored: Tensors) -> None:
        own = within(self.algorithm.state_dict(), self._owned[part] | self._shared)
        ours, theirs = ({(k, tuple(v.shape)) for k, v in each.items()} for each in (own, stored))
        if ours != theirs:
            raise UserError(
                f"algo.name: the networks of {type(self.algorithm).__name__} differ from the run's "
                f"checkpoint, first at {min(ours ^ theirs)[0]}. Put the algorithm or its encoder "
                "back as it was, or start a new run with another --run-dir."
            )
