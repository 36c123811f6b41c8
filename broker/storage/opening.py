"""Opening a run: checks that its directory is complete, and that its files agree.

Reading a run needs only `examine`. Continuing one also needs `repairs.py`, which runs only after
every check has passed.
"""

import contextlib
import os
from dataclasses import dataclass

from rollcast.shared.errors import UserError
from rollcast.shared.storage import damage, segments
from rollcast.shared.storage.checkpoints import Checkpoint
from rollcast.shared.storage.ledger import Ledger
from rollcast.shared.storage.log_end import LogEnd, read_log_end, row_dtypes
from rollcast.shared.storage.run_directory import RunDirectory


@dataclass(frozen=True)
class RunContents:
    """What a run continues from."""

    ledger: Ledger
    checkpoint: Checkpoint | None


def examine(directory: RunDirectory) -> RunContents:
    """Raises UserError with the cause and a way on, if the run cannot go on. Writes nothing."""
    if not directory.holds_run:
        return RunContents(Ledger(), None)
    for folder in (directory.replay, directory.checkpoints.folder):
        with contextlib.suppress(FileNotFoundError), damage.reading(folder):
            next(folder.iterdir(), None)  # a glob would take one that is unreadable for empty
    spec = directory.identity().spec
    dtypes = row_dtypes(directory.written_config(), spec)
    directory.config()
    directory.checkpoints.initial()
    # The log is read last, so that it is ahead of the rest even while a broker writes.
    had_a_log = directory.had_a_log
    checkpoint = directory.latest_checkpoint()
    end = read_log_end(directory.replay, dtypes)
    if end is None:
        if had_a_log:
            raise UserError(_log_is_lost(directory, checkpoint))
        return RunContents(Ledger(), None)
    _require_every_segment(directory, end, checkpoint)

    saved = checkpoint.policies.items() if checkpoint else ()
    learnt = {name: policy.artefact.architecture.spec for name, policy in saved}
    if (end.ledger.sessions and not spec) or (spec and learnt and spec.mismatch(learnt)):
        raise directory.identity_file.refusal("is damaged: it does not have the run's spaces")
    return RunContents(end.ledger, checkpoint and _at_most(checkpoint, end.ledger))


def require_writable(directory: RunDirectory) -> None:
    folders = (directory.path, directory.replay, directory.checkpoints.folder, directory.logs)
    for path in (*folders, *directory.tables):
        if path.exists() and not os.access(path, os.R_OK | os.W_OK):
            raise UserError(
                f"Cannot write in {path}: permission is denied, or its file system is read-only. "
                "Make it writable, or copy the run elsewhere and give that --run-dir."
            )


def _log_is_lost(directory: RunDirectory, checkpoint: Checkpoint | None) -> str:
    what = "damaged from its start" if segments.paths_in(directory.replay) else "missing"
    words = ["rollcast", "train", str(directory.config_file.path)]
    words += ["--run-dir", f"{directory.path.absolute()}-continued"]
    words += (
        ["--init", str(directory.path)] if checkpoint or directory.checkpoints.initial() else []
    )
    return (
        f"The replay log in {directory.replay} is {what}, and it holds the run's steps and counts. "
        f"Restore it from a backup, or go on in a new run with {damage.command(*words)}."
    )


def _require_every_segment(
    directory: RunDirectory, end: LogEnd, checkpoint: Checkpoint | None
) -> None:
    missing = list(end.missing)
    # The log is synced before each checkpoint, so not even a power cut leaves it behind one.
    if checkpoint and checkpoint.env_steps > end.ledger.env_steps and not end.is_damaged:
        missing.append(segments.next_path(directory.replay))
    if missing:
        raise UserError(
            f"The replay log in {directory.replay} has a part missing: "
            f"{', '.join(path.name for path in missing)}. Restore it from a backup, or go on "
            f"without those steps after {damage.command('touch', *missing)}."
        )


def _at_most(checkpoint: Checkpoint, ledger: Ledger) -> Checkpoint:
    """Fit a checkpoint to a log that has lost its end: keep the networks, forget lost rows."""
    if checkpoint.env_steps <= ledger.env_steps:
        return checkpoint
    damage.warn(
        f"The damaged log takes the run back to step {ledger.env_steps:,}. "
        f"Its networks keep what they had learnt by step {checkpoint.env_steps:,}."
    )
    policies = {}
    for name, policy in checkpoint.policies.items():
        rows = ledger.counts(name).rows
        progress = {
            part: own.model_copy(update={"cursor": min(own.cursor, rows)})
            for part, own in policy.progress.items()
        }
        policies[name] = policy.model_copy(update={"progress": progress, "priorities": None})
    return checkpoint.model_copy(update={"env_steps": ledger.env_steps, "policies": policies})
