"""A run's profile, as text and as CSV."""

from pathlib import Path

from rollcast.broker.storage.tables import as_csv
from rollcast.reporting.summary import aligned
from rollcast.shared.errors import UserError
from rollcast.shared.telemetry.stopwatch import (
    REPORT_SECONDS,
    PhaseProfile,
    TimingProfile,
    is_waiting,
)

_HEADING = ("MEMBER", "PHASE", "CALLS", "MIN", "MEAN", "MAX", "MOVING AVERAGE", "SHARE")


def work_of(profile: TimingProfile) -> list[PhaseProfile]:
    """Waiting is left out, since the longest waits are those of the quickest roles."""
    return [row for row in profile.phases if not is_waiting(row.phase)]


def as_text(profile: TimingProfile, top: int) -> str:
    work = work_of(profile)
    if not work:
        return f"Nothing has been timed yet. Roles report every {REPORT_SECONDS:g} seconds."
    rows = [
        (
            row.member,
            row.phase,
            f"{row.calls:,}",
            duration(row.min_seconds),
            duration(row.mean_seconds),
            duration(row.max_seconds),
            duration(row.moving_average_seconds),
            f"{row.share:.1%}",
        )
        for row in work[:top]
    ]
    more = f"\n{len(work) - top} quicker phases are not shown: see --top." if work[top:] else ""
    return aligned([_HEADING, *rows], numbers_from=2) + more


def write_csv(profile: TimingProfile, path: Path) -> None:
    rows = [row.model_dump().values() for row in profile.phases]
    try:
        path.write_bytes(as_csv([PhaseProfile.model_fields, *rows]))
    except OSError as error:
        raise UserError(f"--csv: cannot write {path}: {error.strerror}.") from None


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.0f} µs"
