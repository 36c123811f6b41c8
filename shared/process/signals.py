"""The signals that end a role. It imports nothing slow, so a command can heed them at once."""

import signal
from collections.abc import Iterable

# Schedulers such as SLURM send the last two as a warning, before they kill a job.
END_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
STOP_SIGNALS = (signal.SIGINT, *END_SIGNALS)


def heeded(numbers: Iterable[signal.Signals]) -> list[signal.Signals]:
    """Without a SIGHUP that nohup has had this process ignore."""
    is_ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [each for each in numbers if not (each == signal.SIGHUP and is_ignored)]
