"""A run in a few lines of text: at the end of `train`, and for `status`."""

import shlex
from collections.abc import Sequence

from rollcast.broker.storage.run_directory import RunDirectory
from rollcast.shared.status import Evaluation, Status


def of_status(status: Status) -> str:
    rows = [
        ("State", status.state_in_words()),
        ("Steps", f"{status.env_steps:,} of {status.steps:,}, in {status.episodes:,} episodes"),
        ("Updates", ", ".join(f"{half} {count:,}" for half, count in status.updates.items())),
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
        return _aligned(rows)
    rates = f"{status.steps_per_second:,.1f} steps/s, {status.updates_per_second:,.1f} updates/s"
    members = [
        (
            each.name,
            each.role,
            each.host,
            str(each.pid),
            str(each.weights_version),
            each.device or "",
        )
        for each in status.members
    ]
    heading = ("NAME", "ROLE", "HOST", "PID", "WEIGHTS", "DEVICE")
    return f"{_aligned([*rows, ('Rates', rates)])}\n\n{_aligned([heading, *members])}"


def of_ending(status: Status, directory: RunDirectory) -> str:
    folder = shlex.quote(str(directory.path))
    rows = _scores(status)
    if status.state == "finished" and directory.curve.exists():
        rows.append(("Curve", str(directory.curve)))
    if checkpoints := directory.checkpoints.paths():
        rows.append(("Policy", str(checkpoints[0])))
        rows.append(("Try it", f"rollcast eval {folder}"))
    more = f" --steps {2 * status.steps}" if status.state == "finished" else ""
    rows.append(("Go on", f"rollcast train --run-dir {folder}{more}"))
    return f"The run has {status.state} at {status.env_steps:,} steps.\n{_aligned(rows)}"


def _scores(status: Status) -> list[tuple[str, str]]:
    def describe(score: Evaluation) -> str:
        return (
            f"{score.mean_return:.5g} ± {score.std_return:.3g} over {score.episodes} "
            f"evaluation episodes, at {score.env_steps:,} steps"
        )

    rows = []
    if status.evaluation:
        rows.append(("Score", describe(status.evaluation)))
    elif status.recent_return is not None:
        rows.append(("Score", f"{status.recent_return:.5g}, the mean of recent training episodes"))
    if status.best_evaluation and status.best_evaluation != status.evaluation:
        rows.append(("Best", describe(status.best_evaluation)))
    return rows


def _aligned(rows: Sequence[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
