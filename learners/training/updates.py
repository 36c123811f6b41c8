"""The training loop: for each batch of a bundle, each part's update and then the targets'."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from rollcast.learners.batches import Batch, BatchLoader
from rollcast.learners.td_stats import TdStats
from rollcast.learners.training.state import AlgorithmState
from rollcast.learners.user_algorithms.ownership import OwnershipCheck
from rollcast.shared.data.bundle import Bundle
from rollcast.shared.errors import UserError
from rollcast.shared.networks.standardised import adopt_scales
from rollcast.shared.records import PartName
from rollcast.shared.telemetry.stopwatch import Phase, Stopwatch

_PHASES: dict[PartName, Phase] = {"critic": "train_critic", "policy": "train_policy"}


@dataclass
class UpdateInfo:
    """What happened over a bundle."""

    applied: dict[PartName, list[bool]] = field(default_factory=dict)  # for each update tried
    metrics: dict[str, Tensor] = field(default_factory=dict)  # of the last
    errors: Tensor | None = None  # [batch, sample], if the batches were prioritised


@dataclass
class UpdateLoop:
    state: AlgorithmState
    loader: BatchLoader
    stopwatch: Stopwatch
    ownership: OwnershipCheck

    def run(self, bundle: Bundle, parts: Sequence[PartName], *, is_policy_held: bool) -> UpdateInfo:
        """While the policy that a run started from is held, only the critic learns."""
        state, info = self.state, UpdateInfo()
        training = [part for part in parts if not (is_policy_held and part == state.publisher)]
        has_critic = "critic" in training  # whose learner also has the targets and the priorities
        errors, latest = [], None

        for batch in self._batches(bundle, training):
            td = None
            for part in training:
                if self._is_due(state.parts[part].name, batch):
                    self.stopwatch.enter(_PHASES[part])
                    state.set_training(part, is_policy_held=is_policy_held)
                    td = self._update(part, batch) or td
            if has_critic and bundle.importance is not None:
                errors.append(self._errors(batch, td))
            if has_critic and self._is_due("target", batch):
                first = state.parts["critic"]
                with self.ownership.around("update_targets", first.name, first.owned):
                    state.algorithm.update_targets()
            latest = td or latest

        info.errors = torch.stack(errors) if errors else None
        info.metrics = (latest.metrics() if latest else {}) | state.algorithm.metrics
        state.algorithm.metrics.clear()
        if has_critic:
            info.metrics |= self._probe(bundle)
        for part in parts:
            self._take_steps(part, into=info)
        return info

    def _update(self, name: PartName, batch: Any) -> TdStats | None:
        part = self.state.parts[name]
        with self.ownership.around(f"update_{part.name}", part.name, part.owned):
            result = part.update(batch)
        return result if isinstance(result, TdStats) else None

    def _batches(self, bundle: Bundle, parts: Sequence[PartName]) -> Iterable[Any]:
        if not (parts and bundle.batches):
            return ()
        algorithm, reward_scale = self.state.algorithm, self.state.reward_scale or 1.0
        adopt_scales(algorithm, bundle.scales)
        if (rollout := self.loader.rollout(bundle, reward_scale)) is None:
            return self.loader.batches(bundle, reward_scale)
        self.stopwatch.enter(_PHASES[parts[0]])
        self.state.set_training(None)
        batches = algorithm.batches(rollout)
        if "critic" not in parts:  # whose learner reports the same
            algorithm.metrics.clear()
        return batches

    def _is_due(self, what: str, batch: Any) -> bool:
        """By `algo.critic_interval` and its like, which only algorithms with replay have."""
        if not isinstance(batch, Batch):
            return True
        interval: int = getattr(self.state.algorithm.settings, f"{what}_interval", 1)
        return batch.index % interval == 0

    def _errors(self, batch: Batch, of_update: TdStats | None) -> Tensor:
        if (td := of_update or self._td_stats(batch)) is None:
            raise UserError(
                f"replay.prioritized: {type(self.state.algorithm).__name__} gives no TD errors. "
                "Give it a td_stats method, or leave that setting out."
            )
        return td.errors

    def _probe(self, bundle: Bundle) -> dict[str, Tensor]:
        """Probes come by the clock, so they leave the random stream as it was."""
        if bundle.probe is None:
            return {}
        with torch.random.fork_rng(devices=self.state.gpus):
            td = self._td_stats(self.loader.probe(bundle, self.state.reward_scale or 1.0))
        return {"predicted_return": td.q_t, "realised_return": td.target_t} if td else {}

    @torch.no_grad()
    def _td_stats(self, batch: Batch) -> TdStats | None:
        self.state.set_training(None)
        return self.state.algorithm.td_stats(batch)

    def _take_steps(self, name: PartName, into: UpdateInfo) -> None:
        """It waits for a GPU, so it is for the end of a bundle."""
        part = self.state.parts[name]
        steps = part.optimizers[0].steps
        into.applied[name] = torch.stack([s.is_applied for s in steps]).tolist() if steps else []
        if steps:
            into.metrics[f"{part.name}_loss"] = steps[-1].loss
            into.metrics[f"{part.name}_gradient_norm"] = steps[-1].gradient_norm
        for optimizer in part.optimizers:
            optimizer.steps.clear()
