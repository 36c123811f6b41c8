"""Takes one half through bundles, and keeps a good snapshot to fall back on."""

import importlib
import logging
import math
from collections.abc import Mapping

import numpy as np
import torch

from rollcast.learners import divergence
from rollcast.learners.divergence import DivergenceGuard, Verdict
from rollcast.learners.half import Half, Lesson
from rollcast.learners.material import Unpacker
from rollcast.shared import seeds
from rollcast.shared.config.algo_settings import AlgoSettings
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.bundle import Bundle, Outcome, Snapshot
from rollcast.shared.data.spec import PolicySpec
from rollcast.shared.errors import RunFailed
from rollcast.shared.networks.layers import load_weights, weights_of
from rollcast.shared.networks.policy import converted
from rollcast.shared.networks.standardised import scaling_layers
from rollcast.shared.records import Array, PartName, Tensors
from rollcast.shared.telemetry.logs import Throttle
from rollcast.shared.telemetry.meter import Meter

log = logging.getLogger(__name__)

_REWARD_SCALE = "reward_scale"  # beside the weights that a half shares
# These are reported in the environment's own units.
_VALUES = {"q_mean", "q_min", "q_max", "q_gap", "q_target", "td_error"}
_VALUES |= {"predicted_return", "realised_return"}


class Diverged(RunFailed):
    pass


class Trainer:
    def __init__(
        self,
        policy: str,
        name: PartName,
        config: Config,
        spec: PolicySpec,
        device: torch.device,
        meter: Meter,
    ) -> None:
        self._policy, self._name = policy, name
        self._loss_limit = config.algo.loss_limit
        self._is_shielded = config.calf.is_on
        self._set_scale = None if config.algo.reward_scale == "auto" else config.algo.reward_scale
        self._reward_scale: float | None = None  # that the half's values are in
        self._advice = _advice_on_diverging(config.algo)
        self._meter = meter
        self._architecture = architecture_for(config.algo, spec)
        self._unpacker = Unpacker(config, self._architecture, device)
        # Both halves build the same networks from the same seed, so neither waits for the other.
        torch.manual_seed(seeds.derive(config.seed, "networks", policy))
        algorithm = importlib.import_module(config.algorithm.module)
        self.half: Half = algorithm.build_half(name, config.algo, self._architecture, device)
        self.half.to(device)
        self._meter.add("snapshot_restores", 0, policy)  # so that the first is an increase
        self._guard = DivergenceGuard()
        self._warnings = Throttle(log)
        self._bundle = 0
        self._good = self._state()

    def start_from(self, initial: Artefact) -> None:
        """Any snapshot is restored after this."""
        self.half.start_from(converted(initial, self._architecture))
        for layer in scaling_layers(self.half):
            layer.freeze()
        self._unpacker.has_initial_policy = True
        self._good = self._state()

    def snapshot(self) -> Snapshot:
        """The present state, unless its updates are being skipped."""
        if self._guard.is_calm and _is_finite((state := self._state()).tensors):
            self._good = state
        return self._good.model_copy(update={"bundle": self._bundle})

    def restore(self, snapshot: Snapshot) -> None:
        self._bundle, self._good = snapshot.bundle, snapshot
        self._load_good()

    def train(self, bundle: Bundle, peer: Tensors | None) -> Outcome:
        enter = self._meter.stopwatch.enter
        enter("load_bundle")
        if peer is not None:
            self._receive(peer)
        self._rescale(self._set_scale or bundle.reward_scale)
        material = self._unpacker.unpack(bundle, self._reward_scale or 1.0)

        enter("train_critic" if self._name == "critic" else "train_policy")
        lesson = self.half.learn(material)
        self._bundle = bundle.number
        applied = lesson.verdicts()
        self._note(lesson, material.measured_scale, skipped=applied.count(False))

        enter("export_weights")
        outcome = self._outcome(bundle, lesson, applied)
        enter("wait_for_bundle")
        return outcome

    def _share(self) -> Tensors:
        return self.half.share() | {_REWARD_SCALE: np.array(self._reward_scale or 0.0)}

    def _receive(self, peer: Tensors) -> None:
        """The peer may be a bundle ahead or behind, so this half first takes on its units."""
        weights = dict(peer)
        self._rescale(weights.pop(_REWARD_SCALE).item())
        self.half.receive(weights)

    def _rescale(self, reward_scale: float | None) -> None:
        """What has been learnt stays as it is, in the environment's units."""
        if reward_scale and self._reward_scale and reward_scale != self._reward_scale:
            self.half.scale_values(reward_scale / self._reward_scale)
        self._reward_scale = reward_scale or self._reward_scale

    def _outcome(self, bundle: Bundle, lesson: Lesson, applied: list[bool]) -> Outcome:
        weights = self._share()
        verdict = self._guard.judge(applied, weights_are_finite=_is_finite(weights))
        if verdict != Verdict.CARRY_ON:
            self._fall_back(verdict)
            weights = self._share()
        snapshot = self.snapshot() if bundle.wants_snapshot else None
        return Outcome(
            updates=sum(applied),
            weights=weights,
            artefact=self._artefact(bundle.number),
            errors=self._safe_errors(lesson),
            snapshot=snapshot.tensors if snapshot else None,
            reward_scale=snapshot.reward_scale if snapshot else None,
        )

    def _artefact(self, version: int) -> Artefact | None:
        if (tensors := self.half.publish()) is None:
            return None
        critic = self.half.publish_critic() if self._is_shielded else None
        return Artefact(
            version=version,
            architecture=self._architecture,
            tensors=tensors,
            critic=critic,
            reward_scale=self._reward_scale or 1.0,
        )

    def _state(self) -> Snapshot:
        # Unchecked, since it may not be finite.
        return Snapshot.model_construct(
            bundle=self._bundle, tensors=weights_of(self.half), reward_scale=self._reward_scale
        )

    def _load_good(self) -> None:
        load_weights(self.half, self._good.tensors)
        self._reward_scale = self._good.reward_scale

    def _note(self, lesson: Lesson, measured_scale: float, skipped: int) -> None:
        for name, value in lesson.metrics.items():
            unit = np.float64(measured_scale if name in _VALUES else 1)
            self._meter.observe(name, value.numpy(force=True) / unit, self._policy)
        if lesson.actions is not None:
            self._note_actions(lesson.actions.numpy(force=True))
        self._meter.add("skipped_updates", skipped, self._policy)
        if skipped:
            self._warnings.warn(f"Skipped {skipped} {self._name} updates with a dangerous loss.")

    def _note_actions(self, actions: Array) -> None:
        if choices := self._architecture.spec.action.choices:  # spread over [-1, 1], as a Box's are
            actions = 2 * actions / np.maximum(1, np.subtract(choices, 1)) - 1
        self._meter.observe("action", actions, self._policy)
        self._meter.observe("action_mean", actions.mean(axis=0), self._policy)
        self._meter.observe("action_std", actions.std(axis=0), self._policy)

    def _fall_back(self, verdict: Verdict) -> None:
        if verdict == Verdict.GIVE_UP:
            raise Diverged(
                f"Training has diverged: the {self._name} loss stayed non-finite or above "
                f"algo.loss_limit ({self._loss_limit:g}) after {divergence.MAX_RESTORES} returns "
                f"to the last good snapshot. {self._advice}"
            )
        log.warning("Restoring the last good snapshot of the %s.", self._name)
        self._meter.add("snapshot_restores", 1, self._policy)
        self._load_good()

    def _safe_errors(self, lesson: Lesson) -> Array | None:
        """A transition that makes updates dangerous gets the lowest priority, not the highest."""
        if lesson.errors is None:
            return None
        errors = lesson.errors.cpu().numpy()
        return np.where(errors <= np.float64(math.sqrt(self._loss_limit)), errors, np.float32(0))


def _advice_on_diverging(settings: AlgoSettings) -> str:
    advice = "To go on, lower algo.critic_lr and algo.policy_lr, or raise algo.loss_limit."
    if settings.reward_scale != "auto":
        advice += ' If rewards are large, set algo.reward_scale = "auto".'
    if not settings.normalize_observations:
        advice += (
            " If observations are large, start a new run, with another --run-dir and with "
            "algo.normalize_observations = true."
        )
    return advice


def _is_finite(tensors: Mapping[str, Array]) -> bool:
    return all(np.isfinite(array).all() for array in tensors.values())
