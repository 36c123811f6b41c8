"""`rollcast android`. The work is done in emulators/android/tools."""

from rollcast.cli.android.commands import app

__all__ = ["app"]
