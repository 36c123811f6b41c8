"""The run itself: what it has stored and learnt, and when it pauses, checkpoints and ends.

It uses no socket and takes the time as an argument, so it can be tested without either.
"""

import logging
from collections.abc import Iterator, Mapping

from rollcast.broker.continuation import continuation
from rollcast.broker.data.credit import CreditQueue
from rollcast.broker.data.feeds import feeds_for, reconcile
from rollcast.broker.data.learner_feed import FeedMode
from rollcast.broker.monitoring.csv_logs import CsvLogs
from rollcast.broker.monitoring.phase_timings import PhaseTimings
from rollcast.broker.monitoring.preview_relay import PreviewRelay
from rollcast.broker.scheduling.checkpointer import Checkpointer
from rollcast.broker.scheduling.device_leases import Leases
from rollcast.broker.scheduling.league import League
from rollcast.broker.scheduling.scorekeeper import Scorekeeper
from rollcast.broker.server.membership import Member, Membership
from rollcast.broker.storage import opening, repairs
from rollcast.broker.storage.store import Store
from rollcast.broker.storage.write_ahead_log import WriteAheadLog
from rollcast.broker.validation import game_for, validate_config
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config import layers
from rollcast.shared.config.defaults import fitting
from rollcast.shared.config.layers import Layer
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.bundle import Outcome
from rollcast.shared.data.rows import Chunk
from rollcast.shared.data.spec import Spec
from rollcast.shared.protocol.status import RunOutcome, State, StopRule
from rollcast.shared.protocol.wire import Scores
from rollcast.shared.records import PartName, Role, parts_of
from rollcast.shared.schedule import Schedule
from rollcast.shared.storage.ledger import Appended, Learned
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.telemetry.logs import note_progress
from rollcast.shared.telemetry.meter import Meter

log = logging.getLogger(__name__)

STOP_SECONDS = (0.5, 3.0)  # the least and the most that a stop waits for unsaved work
_FINAL_EVALUATION_SHARE = 0.25  # of the run's time, for which a finished run waits for it


class Run:
    def __init__(
        self,
        directory: RunDirectory,
        config: Config,
        now: float,
        changes: Layer | None = None,
        *,
        accepts_change: bool = False,
        has_gpu: bool = False,
    ) -> None:
        """`changes` is what the user asked for, which may leave the algorithm to be chosen."""
        self.directory = directory
        self._changes, self._has_gpu = changes or {}, has_gpu
        self.config = config
        contents = opening.examine(directory)
        checkpoint = contents.checkpoint
        self._continuation = continuation(
            directory, config, None, accepts_change=accepts_change, given=self._changes
        )
        self.identity = self._continuation.identity
        self.schedule = self.identity.schedule or Schedule(steps=config.steps)
        self._accepts_change = accepts_change  # once, or two actors could take turns
        spec = self.identity.spec
        initial = validate_config(directory, config, spec)
        self.game = game_for(directory, config)
        self.game_digest = self.game.digest() if self.game else ""
        self.store = Store.load(directory.replay, config, spec)
        self.ledger = self.store.ledger
        self.ledger.set_parts(config.algorithm.parts)
        reconcile(self.ledger, checkpoint)
        self.meter = Meter()  # the broker's own
        stopwatch = self.meter.stopwatch
        self.feeds = feeds_for(config, self.store, self.schedule, stopwatch, initial, checkpoint)
        self._commit(initial)  # only now, so that a refusal changes nothing
        repairs.repair(directory, contents)
        self.ledger.tally.has_checkpoint = checkpoint is not None
        self.ledger.tally.count_start("broker", 0)
        self.write_ahead_log = WriteAheadLog(directory.replay, self.store)
        self.checkpointer = Checkpointer(
            directory.checkpoints,
            config.checkpoint,
            self.write_ahead_log,
            self.meter.stopwatch,
            checkpoint,
        )
        self.csv_logs = CsvLogs(directory, config.logs, self.ledger.env_steps)
        self.phase_timings = PhaseTimings()
        self.members = Membership(self.ledger.parts)
        self.credit: CreditQueue[Member] = CreditQueue()
        self.leases = Leases(config.android.names if self.game else (), now)
        self.preview_relay = PreviewRelay(self.members, self.leases)
        self._plan()
        self.scorekeeper.forget_stale_scores()

        self.outcome: RunOutcome | None = None
        self.reason: str | None = None
        self.stop_rule: StopRule | None = None  # that has been met
        self.wanted_actors: int | None = None  # for a launcher to read
        self._steps_at_start = self.ledger.env_steps
        self._epoch = now - self.ledger.seconds
        self._stopping_since: float | None = None
        self._trained_since: float | None = None
        self._check_stop_rules(now)

    # What arrives

    def declare(self, spec: Spec, code: Fingerprint | None = None) -> None:
        """Take the first actor's spec and code. Raises UserError for any that cannot be used."""
        if self.store.spec:
            self.store.spec.require_same(spec)
        else:
            self._adopt(spec)
        known = self.identity.fingerprint
        if self._continuation.take_environment(code or {}, accepts_change=self._accepts_change):
            self._accepts_change = False
            self.checkpointer.best.policies.clear()
            self.scorekeeper.forget_stale_scores()
            self.ledger.tally.random_returns.clear()
        if self.identity.fingerprint != known:
            self._commit({})

    def append(self, actor: Member, chunk: Chunk, now: float) -> None:
        self.log_chunk(actor, chunk, now)
        self.insert_pending()

    def log_chunk(self, actor: Member, chunk: Chunk, now: float) -> None:
        """Once this returns, the chunk is in the log exactly once.

        Call `insert_pending` before anything reads replay.
        """
        self.credit.release(actor)
        session = actor.hello.session
        if self.ledger.has(session, chunk.sequence):
            self.ledger.tally.duplicates += 1
            return
        self.store.validate(chunk)
        results = self.league.counted(chunk.results)
        self.write_ahead_log.enter(Appended.of(session, chunk, self.seconds(now), results))
        for name, feed in self.feeds.items():
            if feed.is_untrained:
                transitions = self.ledger.counts(name).transitions
                self.scorekeeper.baseline.take_warm_up(name, chunk.episodes, transitions)
        if chunk.episodes:
            steps = self.ledger.env_steps
            self.csv_logs.episodes(self.seconds(now), steps, actor.name, chunk.episodes)
        self.csv_logs.results(chunk.results)
        note_progress()

    def insert_pending(self) -> None:
        self.write_ahead_log.insert_pending()
        for feed in self.feeds.values():
            feed.source.on_insert()

    def learn(self, policy: str, part: PartName, bundle: int, outcome: Outcome, now: float) -> None:
        feed = self.feeds[policy]
        progress = feed.validate(part, bundle, outcome)
        self.write_ahead_log.record(Learned(policy=policy, part=part, progress=progress))
        feed.accept(part, bundle, outcome)
        learner, tried = self.members.holder(part, policy), progress.updates + progress.skipped
        role = learner.role if learner else part
        if outcome.metrics and (
            point := self.csv_logs.update_means.add(policy, role, tried, outcome.metrics)
        ):
            self.csv_logs.update(self.seconds(now), self.ledger.env_steps, point)
        note_progress()

    def record_evaluation(self, evaluator: Member, played: Scores, now: float) -> None:
        self.scorekeeper.record(evaluator, played, self.seconds(now))
        self._check_stop_rules(now)

    def stop(self, now: float) -> None:
        if self._stopping_since is None:
            log.info("Stopping.")
            self._stopping_since = now

    def fail(self, reason: str, *, even_if_over: bool = False) -> None:
        if self.outcome is None or (even_if_over and self.outcome != "failed"):
            self.outcome, self.reason = "failed", reason

    # What goes out

    def published(self, *, unless: Mapping[str, int] | None = None) -> dict[str, Artefact]:
        """`unless` has the versions to leave out. A policy that it lacks counts as version 0."""
        return {
            name: own
            for name, feed in self.feeds.items()
            if (own := feed.published) and (unless is None or own.version != unless.get(name, 0))
        }

    def parts_held_by(self, member: Member) -> dict[str, list[PartName]]:
        """The parts of the algorithm that this member trains, by policy."""
        parts, holder = parts_of(member.role), self.members.holder
        held = {name: [h for h in parts if holder(h, name) is member] for name in self.feeds}
        return {name: own for name, own in held.items() if own}

    def grants(self, now: float) -> Iterator[tuple[Member, int]]:
        if self.feeds and self.is_collecting:
            actors = self.members.count("actor")
            allowances = [feed.source.allowance(actors) for feed in self.feeds.values()]
            yield from self.credit.grant(
                now=now,
                chunk=min(each.chunk for each in allowances),
                room=min(each.room for each in allowances),
                remaining=self.config.steps - self.ledger.env_steps,
            )

    def evaluation_for(self, evaluator: Member) -> dict[str, Artefact] | None:
        is_final = self._trained_since is not None and self._wants_final_evaluation
        if is_final or self.is_collecting:
            return self.scorekeeper.assign(evaluator, self.feeds, is_final=is_final)
        return None

    # How it stands

    def seconds(self, now: float) -> float:
        """For how long the run has had a broker."""
        return now - self._epoch

    @property
    def has_advanced(self) -> bool:
        """Whether any step has arrived since this broker started."""
        return self.ledger.env_steps > self._steps_at_start

    @property
    def is_stopping(self) -> bool:
        return self._stopping_since is not None

    @property
    def is_draining(self) -> bool:
        """Whether it takes no more steps, and only has to learn from the last."""
        return self.ledger.env_steps >= self.config.steps or self.stop_rule is not None

    @property
    def is_collecting(self) -> bool:
        is_ready = all(feed.is_ready for feed in self.feeds.values())
        return self.outcome is None and self._mode == FeedMode.RUN and is_ready

    @property
    def missing(self) -> list[Role]:
        """The roles without which the run cannot advance."""
        roles: list[Role] = [part for part in self.ledger.parts if not self._is_held(part)]
        needs_actor = self._mode == FeedMode.RUN and not self.members.count("actor")
        return [*roles, "actor"] if needs_actor else roles

    @property
    def awaited(self) -> list[str]:
        """The missing roles, and a tab or a device if the actors have none to play on."""
        lacking: list[str] = [*self.missing]
        kind = self.config.env_kind.played_on
        if kind and self._mode == FeedMode.RUN and "actor" not in lacking:
            has_tab = any(member.heartbeat.tabs for member in self.members)
            if not (has_tab or any(each.is_usable for each in self.leases.devices.values())):
                lacking.append(kind)
        return lacking

    @property
    def state(self) -> State:
        if self.outcome:
            return self.outcome
        if self.ledger.tally.paused:
            return "paused"
        return "waiting" if self.awaited else "running"

    def advance(self, now: float) -> None:
        """Do whatever has become due."""
        if self.outcome:
            return
        self._check_stop_rules(now)
        mode = self._mode
        for feed in self.feeds.values():
            feed.refill(mode, now)
        is_settled = mode != FeedMode.RUN and all(feed.is_settled for feed in self.feeds.values())
        if is_settled or now >= self.checkpointer.due:
            self.save_checkpoint(now)
        self._keep_past()

        if self._stopping_since is not None:
            self._stop_when_ready(now - self._stopping_since, is_settled, now)
        elif mode == FeedMode.DRAIN and is_settled:
            self._finish_when_evaluated(now)
        else:
            self._trained_since = None

    def save_checkpoint(self, now: float) -> None:
        self.checkpointer.save(self.feeds, self.ledger.env_steps, now)

    @property
    def _mode(self) -> FeedMode:
        if self.is_stopping or self.ledger.tally.paused:
            return FeedMode.HALT
        return FeedMode.DRAIN if self.is_draining else FeedMode.RUN

    @property
    def _wants_final_evaluation(self) -> bool:
        """Not if evaluations are what has ended the run."""
        is_spent = self.ledger.env_steps >= self.config.steps
        return is_spent or self.stop_rule in (None, "stop.seconds")

    def _check_stop_rules(self, now: float) -> None:
        rules = self.scorekeeper.stop_rules
        if self.feeds and not self.is_draining:
            rules.tick(self.seconds(now))
        before, self.stop_rule = self.stop_rule, rules.met()
        if self.stop_rule and self.stop_rule != before:
            self.write_ahead_log.record_tally()
            log.info("Finishing, since %s.", rules.in_words(self.stop_rule))

    def _is_held(self, part: PartName) -> bool:
        policies: list[str | None] = [*self.feeds]
        return all(self.members.holder(part, policy) for policy in policies or [None])

    def _keep_past(self) -> None:
        has_sides = self.store.spec is not None and len(self.store.spec.roles) > 1
        if has_sides and self.league.wants_snapshot and (published := self.published()):
            self.league.add_past(published)

    def _stop_when_ready(self, waited: float, is_settled: bool, now: float) -> None:
        least, most = STOP_SECONDS
        can_settle = all(map(self._is_held, self.ledger.parts))
        is_saved = (is_settled or not can_settle) and not self.credit.outstanding
        if waited >= most or (waited >= least and is_saved):
            self.save_checkpoint(now)
            self.ledger.tally.paused = False
            self.outcome = "stopped"

    def _finish_when_evaluated(self, now: float) -> None:
        if self._trained_since is None:
            self._trained_since = now
        if (
            self.stop_rule
            and self.credit.outstanding
            and now - self._trained_since < STOP_SECONDS[1]
        ):
            return  # for the steps that actors still hold
        kind = self.config.env_kind
        has_evaluator = self.members.count(kind.evaluated_by) and self._wants_final_evaluation
        is_awaited = has_evaluator and self.scorekeeper.needs_evaluation(self.published())
        timeout = max(kind.final_evaluation_seconds, _FINAL_EVALUATION_SHARE * self.ledger.seconds)
        if is_awaited and now - self._trained_since <= timeout:
            return
        if is_awaited:
            log.warning(
                "The final policy was not evaluated within %.0f s. `rollcast eval` scores it.",
                timeout,
            )
        self.outcome = "finished"
        if self.stop_rule:
            self.reason = self.scorekeeper.stop_rules.in_words(self.stop_rule)

    def _plan(self) -> None:
        config, ledger = self.config, self.ledger
        self.league = League(config, ledger, self.directory.past, self.schedule)
        self.scorekeeper = Scorekeeper(config, ledger, self.checkpointer, self.csv_logs)
        if self.identity.spec:
            self.csv_logs.settings(config, ledger.env_steps)

    def _adopt(self, spec: Spec) -> None:
        fitted = fitting.refitted(spec, self.config, self._changes, has_gpu=self._has_gpu)
        config = self.directory.config_under(fitted)
        initial = validate_config(self.directory, config, spec)
        if chosen := layers.differences(self.config, config):
            log.info("Chosen for this task: %s.", ", ".join(chosen))
        self.config, self.identity.spec = config, spec
        self.schedule = self.identity.schedule = Schedule(steps=config.steps)
        self._plan()
        self.members.parts = config.algorithm.parts
        self.ledger.set_parts(config.algorithm.parts)
        self.store.adopt(config, spec)
        self.feeds = feeds_for(config, self.store, self.schedule, self.meter.stopwatch, initial)
        self._commit(initial)
        self.write_ahead_log.next_segment()  # whose ledger has the parts that were chosen

    def _commit(self, initial: dict[str, Artefact]) -> None:
        self.directory.commit(self.config, self.identity)
        while self._continuation.notes:
            log.warning("%s", self._continuation.notes.pop(0))
        if self.game:
            self.directory.keep_game(self.game)
        if initial:
            self.directory.checkpoints.save_initial(initial)
