"""The learner's turn: trains every part of each policy on the bundles that have been drawn."""

import time

import torch

from rollcast.broker.data.learner_feed import LearnerFeed
from rollcast.launch.in_process.broker import LocalBroker
from rollcast.launch.in_process.interrupts import Interrupts
from rollcast.launch.in_process.isolation import PrivateGenerators
from rollcast.learners.device import denormals_flushed
from rollcast.learners.trainer import Trainer
from rollcast.shared import seeds
from rollcast.shared.data.bundle import Bundle
from rollcast.shared.telemetry.meter import Meter


class LocalLearner:
    def __init__(self, broker: LocalBroker, device: torch.device, interrupts: Interrupts) -> None:
        self._broker, self._device, self._interrupts = broker, device, interrupts
        self._meter, run = Meter(), broker.run
        broker.join("both", self._meter, str(device))
        with PrivateGenerators(run.config.seed):
            self._trainers = {name: self._trainer(name, feed) for name, feed in run.feeds.items()}
        self._generators = PrivateGenerators(
            seeds.derive(run.config.seed, "learner", run.ledger.weights_version)
        )
        self.is_intact = True  # no update has been left half done

    def learn(self) -> bool:
        """Whether there was any bundle to learn."""
        feeds = self._broker.run.feeds.items()
        drawn = [(policy, bundle) for policy, feed in feeds for bundle in feed.bundles.values()]
        for policy, bundle in drawn:
            self._train(policy, bundle)
        return bool(drawn)

    def _trainer(self, policy: str, feed: LearnerFeed) -> Trainer:
        config, spec = self._broker.run.config.of(policy), self._broker.run.store.spec
        assert spec
        trainer = Trainer(
            policy, config.algorithm.parts, config, spec.policies[policy], self._device, self._meter
        )
        if feed.initial:
            trainer.start_from(feed.initial)
        trainer.restore(feed.snapshots)
        return trainer

    def _train(self, policy: str, bundle: Bundle) -> None:
        trainer, feed = self._trainers[policy], self._broker.run.feeds[policy]
        # A split run may have ended with one part ahead of the other.
        parts = [part for part in trainer.parts if feed.next_bundle(part) == bundle.number]
        self.is_intact = False
        with self._generators, denormals_flushed(), self._interrupts.allowed(if_repeated=True):
            outcomes = trainer.train(bundle, parts=parts)
        self.is_intact = True
        with self._broker.writing("store_report") as run:
            for part, outcome in outcomes.items():
                run.learn(policy, part, bundle.number, outcome, time.monotonic())
