"""Reads every metric off a run, as Prometheus and metrics.csv both get them."""

import contextlib
import shutil
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import get_args

from rollcast.broker.monitoring.phase_timings import PhaseTimings
from rollcast.broker.run import Run
from rollcast.shared.protocol.status import AWAITED, Bottleneck, Cause, DeviceStatus, State, Status
from rollcast.shared.records import MAX_NAME_LENGTH, PARTS, Role, printable
from rollcast.shared.telemetry.meter import MetricSample
from rollcast.shared.telemetry.metrics import (
    DEVICE_METRICS,
    MAX_OWN_METRICS,
    MEMBER_METRICS,
    OWN,
    MetricReading,
)

_ROLES: tuple[Role, ...] = get_args(Role)
_EVENTS = 20  # that Prometheus is given


def readings_of(run: Run, status: Status, *, is_last: bool = False) -> list[MetricReading]:
    """With `is_last`, members that have left are included."""
    found = list(_of_run(run, status))
    for policy in run.feeds:
        found += (each._replace(policy=policy) for each in _of_policy(run, policy, status))
    for device in status.devices:
        found += _of_device(device)
    own = _of_process(run.meter.samples(), run.phase_timings, run.feeds)
    found += (each._replace(member="broker", role="broker") for each in own)
    for member in (*run.members, *(run.members.departed.values() if is_last else ())):
        theirs = list(_of_process(member.heartbeat.metrics, member.phase_timings, run.feeds))
        # An evaluator holds on to a version while it scores it.
        if member.role != "evaluator" and not member.is_idle:
            theirs.append(MetricReading("weights_lag_versions", member.lag))
        found += (each._replace(member=member.name, role=member.role) for each in theirs)
    return found


def for_grafana(run: Run, status: Status) -> Iterator[MetricReading]:
    name = printable(run.directory.path.resolve().name, MAX_NAME_LENGTH)
    yield MetricReading("seen_timestamp_seconds", time.time(), f"{name} {run.identity.run_id[:6]}")
    words = status.state_in_words() if status.state == "waiting" else status.state
    yield MetricReading("state_info", 1, words)
    latest = reversed(run.directory.events.notable()[:_EVENTS])  # each text is a new series
    times = {(each.kind, each.source, each.text): each.time for each in latest}
    for (kind, source, text), when in times.items():
        details = ("source", source), ("text", text)
        yield MetricReading("event_timestamp_seconds", when, kind, details=details)


def _of_run(run: Run, status: Status) -> Iterator[MetricReading]:
    yield MetricReading("env_steps", status.env_steps)
    yield MetricReading("planned_steps", status.steps)
    yield MetricReading("episodes", status.episodes)
    yield MetricReading("duplicate_chunks", status.duplicates)
    yield MetricReading("dropped_steps", status.dropped)
    yield MetricReading("rejected_messages", status.rejected)
    yield MetricReading("members", len(status.members))
    yield MetricReading("waiting_actors", run.credit.waiting)
    if status.seconds_left is not None:
        yield MetricReading("seconds_left", status.seconds_left)
    if (age := run.directory.checkpoints.age()) is not None:
        yield MetricReading("checkpoint_age_seconds", age)
    with contextlib.suppress(OSError):
        disk = shutil.disk_usage(run.directory.path)
        yield MetricReading("disk_free_bytes", disk.free)
        yield MetricReading("disk_size_bytes", disk.total)

    if run.league.kept:
        yield MetricReading("past_policies", len(run.league.kept))
    for stage in status.stages:
        yield MetricReading("stage_share", stage.share, stage.name)
        if stage.win_rate is not None:
            yield MetricReading("stage_win_rate", stage.win_rate, stage.name)

    # Each value of a label is always there, so that a change is a step and not a new series.
    missing = run.missing if status.state == "waiting" else []
    yield from _labelled("state", {each: each == status.state for each in get_args(State)})
    yield from _labelled(
        "bottleneck", {each: each == status.bottleneck for each in get_args(Bottleneck)}
    )
    yield from _labelled("awaited", {each: each in status.awaited for each in AWAITED})
    yield from _labelled("role_missing", {role: role in missing for role in ("actor", *PARTS)})
    yield from _labelled(
        "role_members", {role: run.members.count(role) for role in _ROLES} | {"broker": 1}
    )
    yield from _labelled(
        "restarts", {role: run.ledger.tally.restarts.get(role, 0) for role in _ROLES}
    )


def _of_policy(run: Run, policy: str, status: Status) -> Iterator[MetricReading]:
    counts, feed = run.ledger.counts(policy), run.feeds[policy]
    for part, progress in counts.progress.items():
        yield MetricReading(f"{part}_updates", progress.updates)
    yield MetricReading("weights_version", counts.weights_version)
    yield MetricReading("queued_bundles", len(feed.bundles))
    yield MetricReading("replay_size", run.store.buffers[policy].size)
    yield MetricReading("replay_bytes", run.store.buffers[policy].bytes)
    yield MetricReading("replay_inserted", counts.transitions)
    yield from (MetricReading(name, value) for name, value in feed.source.readings().items())
    own = status.policies[policy]
    recent = {
        "episode_return": own.recent_return,
        "episode_length": own.survival_steps,
        "win_rate": own.win_rate,
        "random_return": own.random.mean_return if own.random else None,
        "evaluation_win_rate": own.evaluation.win_rate if own.evaluation else None,
    }
    yield from (MetricReading(name, value) for name, value in recent.items() if value is not None)
    causes = {each.cause for each in status.diagnoses if each.policy == policy}
    yield from _labelled("diagnosis", {cause: cause in causes for cause in get_args(Cause)})
    if goals := run.csv_logs.goals.get(policy):
        yield MetricReading("goal_rate", sum(goals) / len(goals))
    if reasons := run.csv_logs.end_reasons.get(policy):
        shares = {reason: count / len(reasons) for reason, count in Counter(reasons).items()}
        yield from _labelled("end_reason_share", shares)
    if policy in run.csv_logs.recent:
        yield from _labelled("episode_figure", run.csv_logs.recent_info(policy))
    if (evaluation := run.ledger.tally.evaluations.get(policy)) and evaluation.episodes:
        yield MetricReading("evaluation_return", evaluation.mean_return)
        yield MetricReading("evaluation_return_std", evaluation.std_return)
    if best := run.checkpointer.best.policies.get(policy):
        yield MetricReading("best_evaluation_return", best.evaluation.mean_return)


def _of_device(device: DeviceStatus) -> Iterator[MetricReading]:
    values = device.model_dump() | {
        "leased": device.holder is not None,
        "playing": device.activity == "playing",
        "parked": device.parked is not None,
    }
    for name in DEVICE_METRICS:
        yield MetricReading(name, float(values[name.removeprefix("device_")]), device.name)


def _of_process(
    samples: Iterable[MetricSample], phase_timings: PhaseTimings, policies: Collection[str]
) -> Iterator[MetricReading]:
    """Only known metrics, policies and labels, each once, whatever a member has sent."""
    distinct = {(each.name, each.policy, each.label): each.value for each in samples}
    own = dict.fromkeys(label for name, _, label in distinct if name == OWN and label)
    for (name, policy, label), value in distinct.items():
        if name not in MEMBER_METRICS or not (policy is None or policy in policies):
            continue
        known = list(own)[:MAX_OWN_METRICS] if name == OWN else MEMBER_METRICS[name].values
        if label in known or not (label or MEMBER_METRICS[name].label):
            yield MetricReading(name, value, label, policy)
    if phase_timings.seconds:
        yield MetricReading("waiting_seconds", phase_timings.waiting_seconds)
    yield from _labelled("phase_seconds", phase_timings.seconds)
    yield from _labelled("phase_calls", phase_timings.calls)


def _labelled(name: str, values: Mapping[str, float]) -> Iterator[MetricReading]:
    return (MetricReading(name, float(value), label) for label, value in values.items())
