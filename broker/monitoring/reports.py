"""Describes a run: as a status, and as a profile."""

import os
import socket
from statistics import fmean

from rollcast.broker.monitoring.bottleneck import bottleneck
from rollcast.broker.monitoring.trend import Trend
from rollcast.broker.run import Run
from rollcast.broker.scheduling.curriculum import standings
from rollcast.broker.scheduling.stop_rules import StopRules
from rollcast.broker.storage import opening
from rollcast.shared.config.schema import Config
from rollcast.shared.protocol.status import (
    AWAITED,
    CUT_OFF,
    OVER,
    MemberStatus,
    PolicyStatus,
    Status,
)
from rollcast.shared.storage.ledger import Ledger
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.telemetry.stopwatch import TimingProfile

_EVENTS = 8  # in a status
_MAX_PROFILE_ROWS = 10_000  # what a message's header has room for


def status_of(run: Run, trend: Trend) -> Status:
    status = _counted(Status(state=run.state, steps=run.config.steps), run.ledger)
    status.run_id, status.reason = run.identity.run_id, run.reason
    if status.state == "waiting":
        status.awaited = run.awaited
        status.reason = f"for {', '.join(AWAITED[each] for each in status.awaited)}"
    status.events = run.directory.events.latest(_EVENTS)
    status.stop_rule = run.stop_rule if run.outcome == "finished" else None
    status.diagnoses = trend.diagnoses(run)
    status.wanted_actors = run.wanted_actors
    status.replay_size = sum(buffer.size for buffer in run.store.buffers.values())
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
        status.steps_per_second, status.updates_per_second = trend.pace.per_second()
        status.seconds_left = trend.pace.seconds_for(max(0, status.steps - status.env_steps))
        by_load = sorted(status.members, key=lambda member: member.busy or 0)
        busy: dict[str, float | None] = {member.role: member.busy for member in by_load}
        status.bottleneck = bottleneck(trend.pace.starved, busy)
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
        status = _rebuilt(config, contents, had_ended=status.state in OVER if status else None)
    has_lost_its_networks = ledger.has_checkpoint and not contents.checkpoint
    has_other_rule = status.stop_rule not in (None, StopRules(config.stop, ledger.tally).met())
    if status.state not in OVER or status.steps != steps or has_other_rule or has_lost_its_networks:
        status.reason = None if status.state in OVER else CUT_OFF
        status.state, status.steps, status.stop_rule = "stopped", steps, None
    status.run_id, status.events = directory.identity().run_id, directory.events.latest(_EVENTS)
    status.awaited, status.seconds_left = [], None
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


def _rebuilt(config: Config, contents: opening.RunContents, had_ended: bool | None) -> Status:
    """A status for when status.json is lost, or counts steps that the log has lost."""
    ledger, checkpoint = contents.ledger, contents.checkpoint
    is_done = checkpoint is not None and checkpoint.env_steps >= config.steps
    held = (min(each.transitions, config.replay.capacity) for each in ledger.policies.values())
    if had_ended is None:  # an ending leaves a checkpoint of the last step
        had_ended = ledger.env_steps <= (checkpoint.env_steps if checkpoint else 0)
    return Status(
        state="finished" if is_done else "stopped",
        reason=None if is_done or had_ended else CUT_OFF,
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
