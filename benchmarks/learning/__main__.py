"""`python -m benchmarks.learning`."""

import signal
import sys

from benchmarks.learning.cli import main
from benchmarks.learning.rows import ROWS

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt(*_: object) -> None:
    """Only once, so that a second Ctrl-C cannot cut the clearing up short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves SIGHUP
            signal.signal(number, _interrupt)
    try:
        sys.exit(main(sys.argv[1:], ROWS))
    except KeyboardInterrupt:
        print("\nStopped. The same command continues from here.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
