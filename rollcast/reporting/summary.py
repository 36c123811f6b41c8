"""A run in a few lines of text: at the end of `train`, and for `status`."""

import shlex
from collections.abc import Sequence
from datetime import UTC, datetime

from rollcast.shared.protocol.events import Event
from rollcast.shared.protocol.league import Matchup
from rollcast.shared.protocol.status import MAX_REASON, Diagnosis, Evaluation, Status
from rollcast.shared.records import printable
from rollcast.shared.storage.run_directory import RunDirectory


def of_status(status: Status) -> str:
    rows = [
        ("State", status.state_in_words()),
        *([("Run", status.run_id)] if status.run_id else []),
        ("Steps", f"{status.env_steps:,} of {status.steps:,}, in {status.episodes:,} episodes"),
        ("Updates", ", ".join(f"{part} {count:,}" for part, count in status.updates.items())),
        ("Weights", f"version {status.weights_version:,}"),
        ("Replay", f"{status.replay_size:,} transitions"),
        (
            "Faults",
            f"{status.dropped:,} steps dropped, {status.duplicates:,} chunks resent, "
            f"{status.rejected:,} messages rejected",
        ),
        *_scores(status),
    ]
    if not status.members:
        return aligned(rows) + _league(status) + _events(status) + _diagnoses(status)
    rates = f"{status.steps_per_second:,.1f} steps/s, {status.updates_per_second:,.1f} updates/s"
    rows.append(("Rates", rates))
    if status.bottleneck:
        rows.append(("Bottleneck", _bottleneck(status)))
    members = [
        (
            each.name,
            each.role,
            each.host,
            str(each.pid),
            str(each.weights_version),
            "" if each.busy is None else f"{each.busy:.0%}",
            each.device or "",
        )
        for each in status.members
    ]
    heading = ("NAME", "ROLE", "HOST", "PID", "WEIGHTS", "BUSY", "DEVICE")
    devices = f"\n\n{aligned(_devices(status))}" if status.devices else ""
    tables = f"{aligned(rows)}{_league(status)}\n\n{aligned([heading, *members])}{devices}"
    return tables + _events(status) + _diagnoses(status)


def _events(status: Status) -> str:
    def row(event: Event) -> tuple[str, ...]:
        when = datetime.fromtimestamp(event.time, UTC).strftime("%F %T")
        return when, event.kind, event.source, event.headline

    rows = list(map(row, status.events))
    return f"\n\n{aligned([('TIME (UTC)', 'EVENT', 'FROM', ''), *rows])}" if rows else ""


def _diagnoses(status: Status) -> str:
    def paragraph(diagnosis: Diagnosis) -> str:
        whose = f"{diagnosis.policy}: " if len(status.policies) > 1 else ""
        evidence, advice = whose + diagnosis.evidence, f"Try: {diagnosis.advice}"
        return f"\n- {printable(evidence, 1000)}\n  {printable(advice, 1000)}"

    paragraphs = "".join(map(paragraph, status.diagnoses))
    return paragraphs and f"\n\nWhy it may not be learning:{paragraphs}"


def _league(status: Status) -> str:
    """Tables of the policies and the stages, where there are several."""

    def shown(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    policies = [("POLICY", "RETURN", "SURVIVAL", "WIN RATE", "WEIGHTS")] + [
        (
            name,
            shown(own.recent_return, ".5g"),
            shown(own.survival_steps, ",.0f"),
            shown(own.win_rate, ".0%"),
            f"{own.weights_version:,}",
        )
        for name, own in status.policies.items()
    ]
    stages = [("STAGE", "WIN RATE", "GAMES", "SHARE")] + [
        (
            own.name,
            shown(own.win_rate, ".0%"),
            str(own.games),
            f"{own.share:.0%}" if own.share else "closed",
        )
        for own in status.stages
    ]
    tables = [aligned(rows, 1) for rows in (policies, stages) if len(rows) > 2]
    scores = (own.evaluation for own in status.policies.values())
    if matchups := [each for score in scores if score for each in score.matchups]:
        tables.append(of_matchups(matchups))
    return "".join(f"\n\n{table}" for table in tables)


def of_matchups(matchups: Sequence[Matchup]) -> str:
    rows = [
        (each.opponent, each.seat, f"{each.wins:,}", f"{each.draws:,}", f"{each.losses:,}")
        for each in matchups
    ]
    return aligned([("AGAINST", "AS", "WON", "DRAWN", "LOST"), *rows], 2)


def _devices(status: Status) -> list[tuple[str, ...]]:
    rows = [
        (
            each.name,
            each.holder or "",
            f"{each.steps:,}",
            f"{each.missed_deadlines / max(1, each.steps):.1%}",
            f"{each.unreliable_readings / max(1, each.readings):.1%}",
            f"{1e3 * each.latency_seconds:.0f} ms",
            f"parked: {printable(each.parked, MAX_REASON)}" if each.parked else each.activity,
        )
        for each in status.devices
    ]
    return [("DEVICE", "HOLDER", "STEPS", "LATE", "UNRELIABLE", "LATENCY", "STATE"), *rows]


def of_ending(status: Status, directory: RunDirectory) -> str:
    folder = shlex.quote(str(directory.path))
    rows = _scores(status)
    if status.state == "finished" and directory.curve.exists():
        rows.append(("Curve", str(directory.curve)))
    if status.state == "finished" and directory.update_curves.exists():
        rows.append(("Losses", str(directory.update_curves)))
    if checkpoints := directory.checkpoints.paths():
        best = directory.checkpoints.best_path
        rows.append(("Policy", str(best if best.exists() else checkpoints[0])))
        rows.append(("Try it", f"rollcast eval {folder}"))
    is_spent = status.state == "finished" and status.env_steps >= status.steps
    more = f" --steps {2 * status.steps}" if is_spent else ""
    more += f" --set {status.stop_rule}=off" if status.stop_rule else ""
    rows.append(("Go on", f"rollcast train --run-dir {folder}{more}"))
    why = f": {status.reason}" if status.stop_rule else ""
    heading = f"The run has {status.state} at {status.env_steps:,} steps{why}."
    return f"{heading}\n{aligned(rows)}{_league(status)}{_diagnoses(status)}"


def _scores(status: Status) -> list[tuple[str, str]]:
    def describe(score: Evaluation) -> str:
        if not score.episodes:
            return f"none: all {score.crashes} episodes crashed, at {score.env_steps:,} steps"
        wins = "" if score.win_rate is None else f", winning {score.win_rate:.0%}"
        crashes = f"; {score.crashes} more crashed" if score.crashes else ""
        cut_off = f"; {score.cut_off} never ended, and were cut off" if score.cut_off else ""
        return (
            f"{score.mean_return:.5g} ± {score.std_return:.3g} over {score.episodes} "
            f"evaluation episodes{wins}, at {score.env_steps:,} steps{cut_off}{crashes}"
        )

    if len(status.policies) > 1:
        scored = ((name, own.evaluation) for name, own in status.policies.items())
        return [(f"Score of {name}", describe(score)) for name, score in scored if score]
    rows = []
    if status.evaluation:
        rows.append(("Score", describe(status.evaluation)))
    elif status.recent_return is not None:
        rows.append(("Score", f"{status.recent_return:.5g}, the mean of recent training episodes"))
    if status.best_evaluation and status.best_evaluation != status.evaluation:
        rows.append(("Best", describe(status.best_evaluation)))
    for random in (own.random for own in status.policies.values() if own.random):
        spread = f"{random.mean_return:.5g} ± {random.std_return:.3g}"
        rows.append(("Random", f"{spread} over {random.episodes:,} episodes of random play"))
    return rows


def _bottleneck(status: Status) -> str:
    role = status.bottleneck
    if role == "actor":
        return "the actors: the learners wait for steps. More actors would help, given free cores."
    if role == "network":
        return "the link between the broker and the learners. More actors would not help."
    who = {"broker": "the broker", "both": "the learner"}.get(str(role), f"the {role} learner")
    busy = next((each.busy for each in status.members if each.role == role), None) or 0
    return f"{who}, busy {busy:.0%} of the time. More actors would not help."


def return_cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.5g}"


def aligned(rows: Sequence[tuple[str, ...]], numbers_from: int | None = None) -> str:
    """A table, whose columns from `numbers_from` on are flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = "<" * len(widths[:numbers_from]) + ">" * len(widths)
    return "\n".join(
        "  ".join(f"{cell:{sides[i]}{widths[i]}}" for i, cell in enumerate(row)).rstrip()
        for row in rows
    )
