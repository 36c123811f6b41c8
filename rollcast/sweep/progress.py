"""Shows how a sweep is going: bars on a terminal, and a line as each run ends."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from rollcast.launch.display import Display
from rollcast.shared.protocol.status import Status
from rollcast.shared.records import printable


class SweepProgress:
    def __init__(self, runs: int, display: Display) -> None:
        self._display, self._runs, self._done = display, runs, 0
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[score]}", markup=False),
            console=display.console,
            transient=True,
            disable=not display.console.is_interactive,
        )
        self._whole = self._bars.add_task("sweep", total=runs, score="")

    def __enter__(self) -> None:
        self._bars.start()

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    @contextlib.contextmanager
    def running(self, name: str) -> Iterator[Callable[[Status], None]]:
        """Gives what moves that run's bar."""
        task = self._bars.add_task(name, total=None, score="")

        def show(status: Status) -> None:
            score = f"evaluation {status.evaluation.mean_return:.5g}" if status.evaluation else ""
            self._bars.update(task, total=status.steps, completed=status.env_steps, score=score)

        try:
            yield show
        finally:
            self._bars.remove_task(task)

    def ended(self, text: str, runs: int = 1, *, is_failure: bool = False) -> None:
        self._done += runs
        self._bars.advance(self._whole, runs)
        line = f"{time.strftime('%T')} [{self._done}/{self._runs}] {printable(text, 1000)}"
        self._display.say(line, "yellow" if is_failure else "")
