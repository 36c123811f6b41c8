"""A run's profile, as text and as CSV."""

from pathlib import Path

from rollcast.broker.storage.tables import as_csv
from rollcast.shared.errors import UserError
from rollcast.shared.stopwatch import REPORT_SECONDS, PhaseProfile, Profile, is_waiting
from rollcast.summary import aligned

_HEADING = ("MEMBER", "PHASE", "CALLS", "MIN", "MEAN", "MAX", "MOVING AVERAGE", "SHARE")


def as_text(profile: Profile, top: int) -> str:
    """Waiting is left out, since the longest waits are those of the quickest roles."""
    work = [row for row in profile.phases if not is_waiting(row.phase)]
    if not work:
        return f"Nothing has been timed yet. Roles report every {REPORT_SECONDS:g} seconds."
    rows = [
        (
            row.member,
            row.phase,
            f"{row.calls:,}",
            _duration(row.min_seconds),
            _duration(row.mean_seconds),
            _duration(row.max_seconds),
            _duration(row.moving_average_seconds),
            f"{row.share:.1%}",
        )
        for row in work[:top]
    ]
    more = f"\n{len(work) - top} quicker phases are not shown: see --top." if work[top:] else ""
    return aligned([_HEADING, *rows], numbers_from=2) + more


def write_csv(profile: Profile, path: Path) -> None:
    rows = [row.model_dump().values() for row in profile.phases]
    try:
        path.write_bytes(as_csv([PhaseProfile.model_fields, *rows]))
    except OSError as error:
        raise UserError(f"--csv: cannot write {path}: {error.strerror}.") from None


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.0f} µs"
