"""Brings a run's files into line with its ledger. What is taken out is kept under another name."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rollcast.broker.storage import tables
from rollcast.broker.storage.opening import RunContents
from rollcast.shared.errors import Malformed
from rollcast.shared.protocol.league import Past
from rollcast.shared.storage import record_file
from rollcast.shared.storage.checkpoints import Best, Checkpoint
from rollcast.shared.storage.files import set_aside
from rollcast.shared.storage.run_directory import RunDirectory

log = logging.getLogger(__name__)


class Repair(NamedTuple):
    path: Path
    problem: str
    replacement: bytes | None = None


def repair(directory: RunDirectory, contents: RunContents) -> None:
    """The caller holds the lock."""
    for path, problem, replacement in list(needed(directory, contents)):
        kept = set_aside(path, replacement)
        log.warning("%s %s. The file as it was is kept as %s.", path, problem, kept.name)


def needed(directory: RunDirectory, contents: RunContents) -> Iterator[Repair]:
    steps = contents.ledger.env_steps
    later = f"goes beyond step {steps:,}, where the log ends"

    for path in directory.tables:
        scan = tables.Scan(path, steps).finish()
        if scan.damaged or scan.later:
            rows = tables.verbatim(tables.Scan(path, steps))
            problem = f"is damaged in {scan.damaged:,} of its lines" if scan.damaged else later
            yield Repair(path, problem, tables.verbatim([scan.columns]) + rows)

    checkpoints = directory.checkpoints
    kinds: dict[Path, type[Checkpoint | Best | Past]] = {checkpoints.best_path: Best}
    kinds |= dict.fromkeys(checkpoints.paths(), Checkpoint)
    kinds |= dict.fromkeys([*directory.past.paths(), *checkpoints.evaluated.paths()], Past)
    for path, kind in kinds.items():
        try:
            with contextlib.suppress(FileNotFoundError):
                record = record_file.load(path, kind)
                if record.env_steps > steps:
                    yield Repair(path, later, _earlier_part(record, contents))
        except Malformed:
            yield Repair(path, "is damaged")

    status = directory.last_status()
    if status is None and directory.status.exists():
        yield Repair(directory.status, "is damaged")
    elif status and status.env_steps > steps:
        reports = (directory.status, directory.curve, directory.update_curves)
        yield from (Repair(path, later) for path in reports if path.exists())


def _earlier_part(record: Checkpoint | Best | Past, contents: RunContents) -> bytes | None:
    latest = contents.checkpoint
    if isinstance(record, Checkpoint) and latest and record.number == latest.number:
        return record_file.encode(latest)
    if isinstance(record, Best) and (best := record.up_to(contents.ledger.env_steps)).policies:
        return record_file.encode(best)
    return None
