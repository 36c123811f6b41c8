"""Describes a run: as a status, and as metrics."""

import os
import socket
from collections import deque
from statistics import fmean

import psutil

from rollcast.broker import readings
from rollcast.broker.readings import Reading
from rollcast.broker.run import Run
from rollcast.broker.storage.ledger import Ledger
from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.broker.storage.store import read_ledger
from rollcast.shared.metrics import Sample
from rollcast.shared.records import HALVES
from rollcast.shared.status import OVER, MemberStatus, Status

_RATE_SECONDS = 10.0


class Rates:
    """Steps and updates a second, over the last few seconds."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, int, int]] = deque()

    def mark(self, ledger: Ledger, now: float) -> None:
        updates = sum(counts.progress["critic"].updates for counts in ledger.policies.values())
        self._marks.append((now, ledger.env_steps, updates))
        while now - self._marks[0][0] > _RATE_SECONDS:
            self._marks.popleft()

    def per_second(self) -> tuple[float, float]:
        if len(self._marks) < 2:
            return 0.0, 0.0
        seconds, steps, updates = (
            b - a for a, b in zip(self._marks[0], self._marks[-1], strict=True)
        )
        return steps / max(seconds, 1e-3), updates / max(seconds, 1e-3)


def status_of(run: Run, rates: Rates) -> Status:
    status = _counted(Status(state=run.state, steps=run.config.steps), run.ledger)
    status.reason = f"for {', '.join(run.missing)}" if run.state == "waiting" else run.reason
    status.replay_size = sum(buffer.size for buffer in run.store.buffers.values())
    status.steps_per_second, status.updates_per_second = rates.per_second()
    if recent := [each.score for episodes in run.history.recent.values() for each in episodes]:
        status.recent_return = fmean(recent)
    status.best_evaluation = next((best.evaluation for best in run.best.policies.values()), None)
    broker = MemberStatus(
        role="broker",
        name="broker",
        host=socket.gethostname(),
        pid=os.getpid(),
        weights_version=status.weights_version,
    )
    status.members = [broker] + [
        MemberStatus(
            role=member.role,
            name=member.name,
            host=member.hello.host,
            pid=member.hello.pid,
            weights_version=member.heartbeat.weights_version,
            device=member.hello.device,
        )
        for member in run.members
    ]
    return status


def stored_status(directory: RunDirectory) -> Status:
    """For a run with no broker. The counts come from the log, which is never behind."""
    steps = directory.config().steps
    status = directory.last_status() or Status(state="stopped", steps=steps)
    if status.state not in OVER or status.steps != steps:
        status.state, status.reason, status.steps = "stopped", None, steps
    status.members = []
    status.steps_per_second = status.updates_per_second = 0.0
    return _counted(status, read_ledger(directory.replay))


def _counted(status: Status, ledger: Ledger) -> Status:
    progress = [counts.progress for counts in ledger.policies.values()]
    status.env_steps, status.episodes = ledger.env_steps, ledger.episodes
    status.updates = {half: sum(each[half].updates for each in progress) for half in HALVES}
    status.weights_version = max((each["policy"].bundle for each in progress), default=0)
    status.duplicates, status.rejected = ledger.tally.duplicates, ledger.tally.rejected
    status.dropped = ledger.dropped + ledger.tally.orphans
    status.evaluation = next(iter(ledger.tally.evaluations.values()), None)
    return status


def readings_of(run: Run, status: Status) -> list[Reading]:
    found = [
        Reading("env_steps", status.env_steps),
        Reading("episodes", status.episodes),
        Reading("duplicate_chunks", status.duplicates),
        Reading("dropped_steps", status.dropped),
        Reading("rejected_messages", status.rejected),
        Reading("members", len(status.members)),
    ]
    for policy, buffer in run.store.buffers.items():
        progress = run.ledger.counts(policy).progress
        values: dict[str, float] = {
            "critic_updates": progress["critic"].updates,
            "policy_updates": progress["policy"].updates,
            "weights_version": progress["policy"].bundle,
            "replay_size": buffer.size,
        }
        if recent := run.history.recent.get(policy):
            values["episode_return"] = fmean(episode.score for episode in recent)
            values["episode_length"] = fmean(episode.length for episode in recent)
        if evaluation := run.ledger.tally.evaluations.get(policy):
            values["evaluation_return"] = evaluation.mean_return
        found += [Reading(name, value, {"policy": policy}) for name, value in values.items()]

    memory = Sample(name="resident_memory_bytes", value=psutil.Process().memory_info().rss)
    found += readings.of_member("broker", "broker", [memory], run.feeds)
    for member in run.members:
        found += readings.of_member(member.name, member.role, member.heartbeat.metrics, run.feeds)
    return found
