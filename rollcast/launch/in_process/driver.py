"""Has the roles take turns until the run is over. Counts decide whose turn it is, never a clock."""

import time
from typing import cast

import torch

from rollcast.broker.data.replay_source import ReplaySource
from rollcast.broker.data.rollout_queue import RolloutQueue
from rollcast.launch.callbacks import EvaluationRelay
from rollcast.launch.in_process.actor import LocalActor
from rollcast.launch.in_process.broker import LocalBroker
from rollcast.launch.in_process.environments import Environments
from rollcast.launch.in_process.evaluator import LocalEvaluator
from rollcast.launch.in_process.interrupts import Interrupts
from rollcast.launch.in_process.isolation import PrivateGenerators
from rollcast.launch.in_process.learner import LocalLearner


class Driver:
    def __init__(
        self,
        broker: LocalBroker,
        envs: Environments,
        device: torch.device,
        interrupts: Interrupts,
        relay: EvaluationRelay,
    ) -> None:
        self._broker, self._run, self._interrupts = broker, broker.run, interrupts
        self._sources = [
            cast("ReplaySource | RolloutQueue", feed.source) for feed in self._run.feeds.values()
        ]
        for source in self._sources:
            if isinstance(source, RolloutQueue):
                source.takes_all_waiting = True
        self._actor = LocalActor(broker, envs.training, interrupts)
        self._evaluator = LocalEvaluator(broker, envs.evaluation, self._actor, interrupts)
        self._learner = LocalLearner(broker, device, interrupts)
        # So that a callback's draws do not change what is learnt.
        self._relay, self._callback_generators = relay, PrivateGenerators(self._run.config.seed)

    def run(self) -> None:
        self._broker.announce()
        try:
            while not self._run.outcome:
                self._interrupts.deliver()
                self._broker.beat()
                self._take_turn()
        except BaseException:
            if not self._run.outcome:
                self._save_unfinished_work()
            raise

    def _take_turn(self) -> None:
        """Nothing is collected while a bundle is due, so the actor's weights never lag."""
        self._draw_bundles()
        if self._learner.learn():
            return
        if self._evaluator.evaluate_if_due():
            self._call_back()
        if self._run.is_collecting:
            remaining = self._run.config.steps - self._run.ledger.env_steps
            steps = min(remaining, *(source.shortfall for source in self._sources))
            self._actor.collect(steps, stops_between_episodes=self._evaluator.borrows)

    def _call_back(self) -> None:
        with self._callback_generators, self._interrupts.allowed():
            wants_stop = self._relay.deliver()
        if wants_stop and not self._run.is_draining:
            self._run.stop(time.monotonic())

    def _draw_bundles(self) -> None:
        """Each draw asks for a snapshot, or the clock would choose which do.

        That would show in the run's last version, and in what a diverging run falls back on.
        """
        with self._broker.writing() as run:
            for feed in run.feeds.values():
                number = min(map(feed.next_bundle, run.config.algorithm.parts))
                if feed.source.due(number, is_draining=run.is_draining):
                    feed.request_snapshot()
            run.advance(time.monotonic())

    def _save_unfinished_work(self) -> None:
        self._actor.push()
        with self._broker.writing() as run:
            run.stop(now := time.monotonic())
        while self._learner.is_intact and not run.outcome:
            with self._broker.writing():
                run.advance(now)
            if not self._learner.learn():
                return
