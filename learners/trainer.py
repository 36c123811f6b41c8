"""Takes some or all of an algorithm's parts through bundles, on one set of networks."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from rollcast.learners.algorithm import Algorithm
from rollcast.learners.batches import BatchLoader
from rollcast.learners.device import require_precision
from rollcast.learners.divergence import DivergenceGuard, Verdict, diverged
from rollcast.learners.training.metrics import LearnerMetrics
from rollcast.learners.training.products import Products
from rollcast.learners.training.state import AlgorithmState
from rollcast.learners.training.updates import UpdateInfo, UpdateLoop
from rollcast.learners.user_algorithms.building import PlainAttributes, build_own
from rollcast.learners.user_algorithms.ownership import OwnershipCheck
from rollcast.shared import seeds
from rollcast.shared.code import user_code
from rollcast.shared.config.algorithms import ALGORITHMS, architecture_for
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Architecture, Artefact
from rollcast.shared.data.bundle import Bundle, Outcome, Snapshot
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.networks import arithmetic
from rollcast.shared.networks.policy import converted
from rollcast.shared.networks.q_functions import kind_of
from rollcast.shared.networks.weights import weights_of
from rollcast.shared.records import Array, PartName, Tensors
from rollcast.shared.telemetry.meter import Meter

log = logging.getLogger(__name__)


def build_algorithm(config: Config, architecture: Architecture) -> Algorithm[Any]:
    if config.algo.name not in ALGORITHMS:
        return build_own(config, architecture)
    make = user_code.find(ALGORITHMS[config.algo.name].path, "algo.name")
    algorithm: Algorithm[Any] = make(config.algo, architecture)
    return algorithm


class Trainer:
    """With every part, this is the textbook algorithm. With one, the other's weights are a copy.

    It keeps the last good snapshot of each part, to fall back on if training diverges.
    """

    def __init__(
        self,
        policy: str,
        parts: Collection[PartName],
        config: Config,
        spec: PolicySpec,
        device: torch.device,
        meter: Meter,
    ) -> None:
        self._config = config
        self._stopwatch = meter.stopwatch
        self._architecture = architecture_for(config.algo, spec)
        self._metrics = LearnerMetrics(meter, policy, spec)
        # Every learner builds the same networks from the same seed, so none waits for another.
        torch.manual_seed(seeds.derive(config.seed, "networks", policy))
        self.algorithm = build_algorithm(config, self._architecture)
        require_precision(device, self.algorithm)
        self._state = AlgorithmState(self.algorithm, device)
        if config.algo.bfloat16 and arithmetic.has_bfloat16(device):
            arithmetic.use_bfloat16(self.algorithm)
        self._products = Products(self.algorithm, config, self._architecture, device)
        self._device = device
        self._plain = PlainAttributes(self.algorithm)
        loader = BatchLoader(config, self._architecture, device)
        ownership = OwnershipCheck(self.algorithm, is_on=config.algo.name not in ALGORITHMS)
        self._loop = UpdateLoop(self._state, loader, meter.stopwatch, ownership)
        self.parts = [part for part in self._state.parts if part in parts]
        self.peers = [part for part in self._state.parts if part not in parts]
        self._guards = {part: DivergenceGuard() for part in self.parts}
        self._bundles = dict.fromkeys(self.parts, 0)  # the last that each part has finished
        self._keep_as_good()

    def start_from(self, initial: Artefact) -> None:
        """Any snapshots are restored after this."""
        policy = converted(initial, self._architecture)
        self._state.start_from(policy)
        self._loop.loader.initial = policy.to(self._device)
        self._keep_as_good()

    def snapshot(self, part: PartName) -> Snapshot:
        """The present state, unless its updates are being skipped."""
        if self._guards[part].last_update_ok:
            snapshot = self._state.snapshot(part)
            if _is_finite(snapshot.tensors):
                self._good[part] = snapshot
        return self._good[part].model_copy(update={"bundle": self._bundles[part]})

    def restore(self, snapshots: Mapping[PartName, Snapshot]) -> None:
        self._state.restore(snapshots)
        self._bundles |= {part: snapshot.bundle for part, snapshot in snapshots.items()}
        self._keep_as_good()

    def train(
        self, bundle: Bundle, peer: Tensors | None = None, parts: Sequence[PartName] | None = None
    ) -> dict[PartName, Outcome]:
        """`peer` is what the other part has shared. `parts` can leave out one that is ahead."""
        parts = parts or self.parts
        self._stopwatch.enter("load_bundle")
        if peer:
            self._state.receive(peer)
        set_scale = self._config.algo.reward_scale
        self._state.rescale(bundle.reward_scale if set_scale == "auto" else set_scale)
        has_initial = self._loop.loader.initial is not None
        is_held = has_initial and bundle.env_steps < self._config.init.hold_steps
        with self._products.for_bundle(bundle):
            info = self._loop.run(bundle, parts, is_policy_held=is_held)
        self._bundles |= dict.fromkeys(parts, bundle.number)

        self._stopwatch.enter("export_weights")
        measured_scale = (self._state.reward_scale or 1) if set_scale == "auto" else 1
        metrics = self._metrics.report(info, measured_scale)
        self._plain.warn_of_changes()
        self._fall_back_if_diverging(info)
        if any(info.applied.get(self._state.publisher, ())):
            self._state.update_published()
        outcomes = {part: self._outcome(part, bundle, info) for part in parts}
        outcomes[parts[0]].metrics = metrics
        self._stopwatch.enter("wait_for_bundle")
        return outcomes

    def _outcome(self, part: PartName, bundle: Bundle, info: UpdateInfo) -> Outcome:
        snapshot = self.snapshot(part) if bundle.wants_snapshot else None
        return Outcome.model_construct(  # the weights have just been found finite
            updates=sum(info.applied[part]),
            skipped=info.applied[part].count(False),
            weights=self._state.share(part) if self.peers else {},
            artefact=self._artefact(bundle.number) if part == self._state.publisher else None,
            errors=self._safe_errors(info) if part == "critic" else None,
            snapshot=snapshot.tensors if snapshot else None,
            reward_scale=snapshot.reward_scale if snapshot else None,
        )

    def _artefact(self, version: int) -> Artefact:
        critic = self.algorithm.get_submodule("critic") if self._config.calf.is_on else None
        return Artefact(
            version=version,
            architecture=self._architecture,
            tensors=weights_of(self._state.published),
            critic=weights_of(critic) if critic else None,
            critic_kind=kind_of(critic) if critic else "twin",
            reward_scale=self._state.reward_scale or 1.0,
        )

    def _safe_errors(self, info: UpdateInfo) -> Array | None:
        """A transition that makes updates dangerous gets the lowest priority, not the highest."""
        if info.errors is None:
            return None
        errors, limit = info.errors.cpu().numpy(), np.sqrt(np.float64(self._config.algo.loss_limit))
        return np.where(errors <= limit, errors, np.float32(0))

    def _keep_as_good(self) -> None:
        self._good = {part: self._state.snapshot(part) for part in self.parts}

    def _fall_back_if_diverging(self, info: UpdateInfo) -> None:
        for part, applied in info.applied.items():
            is_finite = self._state.is_finite(part)
            verdict = self._guards[part].judge(applied, weights_are_finite=is_finite)
            if verdict == Verdict.GIVE_UP:
                raise diverged(self._state.parts[part].name, self._config.algo)
            if verdict == Verdict.RESTORE:
                log.warning("Restoring the last good snapshot of the %s.", part)
                self._metrics.count_restore()
                self._state.restore(self._good)


def _is_finite(tensors: Tensors) -> bool:
    return all(np.isfinite(array).all() for array in tensors.values())
