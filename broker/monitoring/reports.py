"""Describes a run: as a status, and as a profile."""

import os
import socket
from collections import deque
from statistics import fmean

from rollcast.broker.monitoring.bottleneck import bottleneck
from rollcast.broker.monitoring.diagnosis import diagnose
from rollcast.broker.monitoring.evidence import evidence_of
from rollcast.broker.run import Run
from rollcast.broker.scheduling.curriculum import standings
from rollcast.broker.scheduling.stop_rules import StopRules
from rollcast.broker.storage import opening
from rollcast.shared.config.schema import Config
from rollcast.shared.protocol.status import OVER, Diagnosis, MemberStatus, PolicyStatus, Status
from rollcast.shared.storage.ledger import Ledger
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.telemetry.stopwatch import TimingProfile

_TREND_SECONDS = 10.0
_DIAGNOSIS_SECONDS = 5.0
_MAX_PROFILE_ROWS = 10_000  # what a message's header has room for


class Trend:
    """How the run has gone over the last few seconds."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, int, int]] = deque()
        self._was_starved: deque[bool] = deque()
        self._diagnoses: list[Diagnosis] = []
        self._diagnosed: object = None  # when

    def mark(self, run: Run, now: float) -> None:
        ledger = run.ledger
        updates = sum(counts.progress["critic"].updates for counts in ledger.policies.values())
        self._marks.append((now, ledger.env_steps, updates))
        self._was_starved.append(all(feed.source.is_starved for feed in run.feeds.values()))
        while now - self._marks[0][0] > _TREND_SECONDS:
            self._marks.popleft()
            self._was_starved.popleft()

    @property
    def starved(self) -> float:
        """The share of the time for which the learners were short of steps."""
        return fmean(self._was_starved or [True])

    def diagnoses(self, run: Run) -> list[Diagnosis]:
        """They take a pass over replay, so they are made every few seconds, and at the end."""
        when = self._marks[-1][0] // _DIAGNOSIS_SECONDS if self._marks else 0, run.outcome
        if when != self._diagnosed:
            found = (diagnose(policy, evidence_of(run, policy)) for policy in run.feeds)
            self._diagnosed, self._diagnoses = when, [each for own in found for each in own]
        return self._diagnoses

    def per_second(self) -> tuple[float, float]:
        """Steps and updates."""
        if len(self._marks) < 2:
            return 0.0, 0.0
        seconds, steps, updates = (
            b - a for a, b in zip(self._marks[0], self._marks[-1], strict=True)
        )
        return steps / max(seconds, 1e-3), updates / max(seconds, 1e-3)


def status_of(run: Run, trend: Trend) -> Status:
    status = _counted(Status(state=run.state, steps=run.config.steps), run.ledger)
    missing = ("an actor" if role == "actor" else f"a {role} learner" for role in run.missing)
    status.reason = f"for {', '.join(missing)}" if run.state == "waiting" else run.reason
    status.stop_rule = run.stop_rule if run.outcome == "finished" else None
    status.diagnoses = trend.diagnoses(run)
    status.wanted_actors = run.wanted_actors
    status.replay_size = sum(buffer.size for buffer in run.store.buffers.values())
    status.steps_per_second, status.updates_per_second = trend.per_second()
    if recent := [
        each.episode_return for episodes in run.csv_logs.recent.values() for each in episodes
    ]:
        status.recent_return = fmean(recent)
    status.best_evaluation = next(
        (best.evaluation for best in run.checkpointer.best.policies.values()), None
    )
    status.policies = {name: _policy_status(run, name) for name in run.feeds}
    status.stages = run.league.stages()
    broker = MemberStatus(
        role="broker",
        name="broker",
        host=socket.gethostname(),
        pid=os.getpid(),
        weights_version=status.weights_version,
        busy=run.phase_timings.busy,
    )
    status.members = [broker] + [
        MemberStatus(
            role=member.role,
            name=member.name,
            host=member.hello.host,
            pid=member.hello.pid,
            weights_version=member.heartbeat.weights_version,
            device=member.hello.device,
            busy=None if member.is_idle else member.phase_timings.busy,
        )
        for member in run.members
    ]
    status.devices = list(run.leases.devices.values())
    if status.state == "running":
        by_load = sorted(status.members, key=lambda member: member.busy or 0)
        busy: dict[str, float | None] = {member.role: member.busy for member in by_load}
        status.bottleneck = bottleneck(trend.starved, busy)
    return status


def _policy_status(run: Run, policy: str) -> PolicyStatus:
    best = run.checkpointer.best.policies.get(policy)
    recent, wins = run.csv_logs.recent.get(policy), run.csv_logs.wins.get(policy)
    return PolicyStatus(
        recent_return=fmean(episode.episode_return for episode in recent) if recent else None,
        survival_steps=fmean(episode.length for episode in recent) if recent else None,
        win_rate=fmean(wins) if wins else None,
        weights_version=run.ledger.counts(policy).weights_version,
        evaluation=run.ledger.tally.evaluations.get(policy),
        best_evaluation=best.evaluation if best else None,
        random=run.ledger.tally.random_returns.get(policy),
    )


def stored_status(directory: RunDirectory) -> Status:
    """For a run with no broker. The counts come from the log, which is never behind."""
    contents = opening.examine(directory)
    config, ledger = directory.config(), contents.ledger
    steps = config.steps
    status = directory.last_status()
    if status is None or status.env_steps > ledger.env_steps:
        status = _rebuilt(config, contents)
    has_lost_its_networks = ledger.has_checkpoint and not contents.checkpoint
    has_other_rule = status.stop_rule not in (None, StopRules(config.stop, ledger.tally).met())
    if status.state not in OVER or status.steps != steps or has_other_rule or has_lost_its_networks:
        status.state, status.reason, status.steps = "stopped", None, steps
        status.stop_rule = None
    best = directory.checkpoints.best().up_to(ledger.env_steps).policies
    status.best_evaluation = next((each.evaluation for each in best.values()), None)
    for name, policy in status.policies.items():
        policy.weights_version = ledger.counts(name).weights_version
        policy.evaluation = ledger.tally.evaluations.get(name)
        policy.random = ledger.tally.random_returns.get(name)
        policy.best_evaluation = best[name].evaluation if name in best else None
    status.members, status.bottleneck, status.wanted_actors = [], None, None
    status.devices, status.stages = [], standings(config.curriculum, ledger.wins)
    status.steps_per_second = status.updates_per_second = 0.0
    return _counted(status, ledger)


def _rebuilt(config: Config, contents: opening.RunContents) -> Status:
    """A status for when status.json is lost, or counts steps that the log has lost."""
    ledger, checkpoint = contents.ledger, contents.checkpoint
    is_done = checkpoint is not None and checkpoint.env_steps >= config.steps
    held = (min(each.transitions, config.replay.capacity) for each in ledger.policies.values())
    return Status(
        state="finished" if is_done else "stopped",
        steps=config.steps,
        replay_size=sum(held),
        policies={name: PolicyStatus() for name in ledger.policies},
    )


def _counted(status: Status, ledger: Ledger) -> Status:
    progress = [counts.progress for counts in ledger.policies.values()]
    status.env_steps, status.episodes = ledger.env_steps, ledger.episodes
    status.seconds = ledger.seconds
    status.updates = {part: sum(each[part].updates for each in progress) for part in ledger.parts}
    status.weights_version = ledger.weights_version
    status.duplicates, status.rejected = ledger.tally.duplicates, ledger.tally.rejected
    status.dropped = ledger.dropped + ledger.tally.orphans
    status.evaluation = next(iter(ledger.tally.evaluations.values()), None)
    return status


def profile_of(run: Run) -> TimingProfile:
    """Includes members that have left, since most have by the end of a run."""
    rows = list(run.phase_timings.profile("broker", "broker"))
    for member in (*run.members, *run.members.departed.values()):
        rows += member.phase_timings.profile(member.name, member.role)
    rows.sort(key=lambda row: row.mean_seconds, reverse=True)
    return TimingProfile(phases=rows[:_MAX_PROFILE_ROWS])


def reset_profile(run: Run) -> None:
    run.members.departed.clear()
    for phase_timings in (run.phase_timings, *(member.phase_timings for member in run.members)):
        phase_timings.reset()
