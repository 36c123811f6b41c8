"""Behaviour cloning: fits a policy to demonstrated actions, and keeps what generalises best."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from rollcast.learners.augmentation import RandomShift
from rollcast.learners.optimizer import GuardedAdam
from rollcast.shared.config.algo_settings import AlgoSettings
from rollcast.shared.data.artefact import Architecture, Artefact
from rollcast.shared.data.bundle import Transitions
from rollcast.shared.data.scaling import Scale
from rollcast.shared.data.spaces import ActionCodec
from rollcast.shared.errors import RunFailed
from rollcast.shared.networks.layers import as_tensor, as_tensors, weights_of
from rollcast.shared.networks.policy import CAUTIOUS_STD, PolicyNetwork
from rollcast.shared.networks.standardised import adopt_scales
from rollcast.shared.records import Record

_LEARNING_RATE = 2e-3  # falling to 0
_CHECKS = 20  # of the held-out score, over the whole fit
_ENTROPY_BONUS = 0.05  # so that a cloned choice still explores a little when it is trained on


class HeldOut(Record):
    """How well the policy matches demonstrated steps that it has not been trained on."""

    loss: float
    score: float  # the share of choices that are right, or of a Box's variance that is explained


@dataclass(frozen=True)
class Examples:
    draw: Callable[[], Transitions]  # a batch to train on
    held_out: Callable[[], Iterable[Transitions]]
    scales: Mapping[str, Scale]


class Cloning:
    def __init__(
        self, settings: AlgoSettings, architecture: Architecture, device: torch.device
    ) -> None:
        self._architecture, self._device = architecture, device
        self._actions = ActionCodec(architecture.spec.action)
        self._network = PolicyNetwork(architecture).to(device)
        self._optimizer = GuardedAdam(self._network.parameters(), _LEARNING_RATE, settings).to(
            device
        )
        self._shift = RandomShift(architecture, settings)

    def fit(
        self, examples: Examples, updates: int, on_check: Callable[[int, HeldOut], None]
    ) -> tuple[Artefact, HeldOut]:
        adopt_scales(self._network, examples.scales)
        best = None
        for update in range(1, updates + 1):
            batch = examples.draw()
            outputs = self._network(self._shift(as_tensors(batch.observation, self._device)))
            loss = self._loss(outputs, self._shown(batch))
            self._optimizer.descend(loss, lr_scale=1 - (update - 1) / updates)
            if update == updates or update % math.ceil(updates / _CHECKS) == 0:
                on_check(update, held_out := self._check(examples.held_out()))
                if best is None or held_out.loss < best[1].loss:
                    best = self._artefact(), held_out
        assert best
        return best

    def _shown(self, batch: Transitions) -> Tensor:
        return as_tensor(self._actions.to_network(batch.action), self._device)

    def _loss(self, outputs: Tensor, shown: Tensor) -> Tensor:
        head = self._network.head
        if self._actions.choices:
            log_pi, entropy = head.judge(outputs, shown)
            return -(log_pi + _ENTROPY_BONUS * entropy).mean()
        # Unlike a squared error, this does not average a teacher's left and right into neither.
        return smooth_l1_loss(head.choose(outputs, None), shown, beta=0.1)

    @torch.no_grad()
    def _check(self, batches: Iterable[Transitions]) -> HeldOut:
        pairs = [
            (self._network(as_tensors(batch.observation, self._device)), self._shown(batch))
            for batch in batches
        ]
        outputs, shown = (torch.cat(parts) for parts in zip(*pairs, strict=True))
        chosen = self._network.head.choose(outputs, None)
        if self._actions.choices:
            score = (chosen == shown).float().mean()
        else:
            variance = shown.var(dim=0, correction=0).sum()
            score = 1 - (chosen - shown).square().mean(dim=0).sum() / variance.clamp(min=1e-4)
        if not (loss := self._loss(outputs, shown)).isfinite():
            raise RunFailed(
                "Cloning has diverged. Leave algo.normalize_observations on, or have your own "
                "encoder scale its inputs."
            )
        return HeldOut(loss=loss.item(), score=score.item())

    def _artefact(self) -> Artefact:
        self._network.head.narrow(CAUTIOUS_STD)
        return Artefact(
            version=0, architecture=self._architecture, tensors=weights_of(self._network)
        )
