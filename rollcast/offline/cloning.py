"""Runs behaviour cloning on demonstrations, and keeps the policy that generalises best."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import torch

from rollcast.learners.algorithms.behaviour_cloning import BehaviourCloning
from rollcast.learners.batches import BatchLoader
from rollcast.shared.config.schema import Config
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.artefact import Architecture, Artefact
from rollcast.shared.data.bundle import Bundle, Transitions
from rollcast.shared.data.scaling import Scale
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.networks.layers import evaluating
from rollcast.shared.networks.policy import CAUTIOUS_STD
from rollcast.shared.networks.standardised import adopt_scales
from rollcast.shared.networks.weights import as_tensor, weights_of
from rollcast.shared.records import Record

_CHECKS = 20  # of the held-out score, over the whole fit


class HeldOut(Record):
    """How well the policy matches demonstrated steps that it has not been trained on."""

    loss: float
    score: float  # the share of choices that are right, or of a Box's variance that is explained


@dataclass(frozen=True)
class Examples:
    draw: Callable[[], Transitions]  # one batch to train on, with the axes [batch, sample]
    held_out: Callable[[], Iterable[Transitions]]
    scales: Mapping[str, Scale]


class Cloning:
    def __init__(self, config: Config, architecture: Architecture, device: torch.device) -> None:
        self._architecture, self._device = architecture, device
        self._actions = ActionCodec(architecture.spec.action)
        self._loader = BatchLoader(config, architecture, device)
        self._algorithm = BehaviourCloning(config.algo, architecture).to(device)

    def fit(
        self, examples: Examples, updates: int, on_check: Callable[[int, HeldOut], None]
    ) -> tuple[Artefact, HeldOut]:
        adopt_scales(self._algorithm, examples.scales)
        best = None
        for update in range(1, updates + 1):
            self._update(examples.draw(), update - 1, progress=(update - 1) / updates)
            if update == updates or update % math.ceil(updates / _CHECKS) == 0:
                on_check(update, held_out := self._check(examples.held_out()))
                if best is None or held_out.loss < best[1].loss:
                    best = self._artefact(), held_out
        assert best
        return best

    def require_gradient(self, shown: Transitions) -> None:
        """A user's head may have none where cloning needs it."""
        with evaluating(self._algorithm):
            pi, _ = self._algorithm.policy(self._loader.observations(shown))
        a_t = as_tensor(self._actions.to_network(shown.action), self._device)
        if not self._algorithm.loss(pi, a_t).requires_grad:
            what = "log_prob" if self._actions.choices else "mode"
            raise UserError(
                f"The head {self._architecture.head} cannot be cloned into: its distribution's "
                f"{what} has no gradient. Give the demonstrations to `train --demos` instead."
            )

    def _update(self, shown: Transitions, index: int, progress: float) -> None:
        bundle = Bundle(
            number=index, first_batch=index, batches=1, progress=progress, transitions=shown
        )
        [batch] = self._loader.batches(bundle, reward_scale=1)
        self._algorithm.update_policy(batch)
        self._algorithm.policy_optimizer.steps.clear()

    @torch.no_grad()
    def _check(self, batches: Iterable[Transitions]) -> HeldOut:
        losses, modes, actions = [], [], []
        with evaluating(self._algorithm):
            for batch in batches:
                pi, _ = self._algorithm.policy(self._loader.observations(batch))
                actions.append(as_tensor(self._actions.to_network(batch.action), self._device))
                losses.append(len(batch.action) * self._algorithm.loss(pi, actions[-1]).item())
                modes.append(pi.mode())
        chosen, shown = torch.cat(modes), torch.cat(actions)
        if not math.isfinite(loss := sum(losses) / len(shown)):
            raise RunFailed(
                "Cloning has diverged. Leave algo.normalize_observations on, or have your own "
                "encoder scale its inputs."
            )
        scores, numbers = [], self._actions.numbers
        if self._actions.choices:
            scores.append((chosen == shown)[:, numbers:].float().mean())
        if numbers:
            variance = shown[:, :numbers].var(dim=0, correction=0).sum().clamp(min=1e-4)
            scores.append(1 - (chosen - shown)[:, :numbers].square().mean(dim=0).sum() / variance)
        return HeldOut(loss=loss, score=min(score.item() for score in scores))

    def _artefact(self) -> Artefact:
        self._algorithm.policy.set_std(CAUTIOUS_STD)
        tensors = weights_of(self._algorithm.policy)
        return Artefact(version=0, architecture=self._architecture, tensors=tensors)
