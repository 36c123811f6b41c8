"""Shows a run's progress: a bar on a terminal or in a notebook, and plain lines elsewhere."""

import contextlib
import importlib
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import TextIO, cast

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from rollcast.shared.protocol.status import OUT_OF_DATE, PolicyStatus, Status
from rollcast.shared.records import printable
from rollcast.shared.telemetry import terminal

_LINE_SECONDS = 5.0


class Display:
    def __init__(self, *, quiet: bool = False) -> None:
        self.console = Console(
            file=sys.stdout and cast(TextIO, terminal.Expendable(terminal.unguarded(sys.stdout))),
            quiet=quiet,
            markup=False,
            highlight=False,
            emoji=False,
        )
        self._redraw: Callable[[Table], object] | None = None
        self._next_line = 0.0
        self._state = ""

    @contextlib.contextmanager
    def showing(self, *, shares_terminal: bool = False) -> Iterator[None]:
        """On a terminal that users' code shares, a bar would overwrite its prints and prompts."""
        console, starting = self.console, self._text("Starting…", "dim")
        with contextlib.ExitStack() as stack:
            if console.is_jupyter and not console.quiet:  # where rich's Live would need ipywidgets
                output = importlib.import_module("IPython.display").display(
                    starting, display_id=True
                )
                self._redraw = output.update
            elif console.is_interactive and not shares_terminal:
                live = Live(starting, console=console, auto_refresh=False, transient=True)
                stack.enter_context(live).refresh()
                self._redraw = partial(live.update, refresh=True)
            yield

    def show(self, status: Status) -> None:
        self._show(status, status.state, _steps(status), _statistics(status))

    def show_out_of_date(self, last: Status) -> None:
        steps = f"{last.env_steps:,}/{last.steps:,} steps, {OUT_OF_DATE}"
        self._show(last, OUT_OF_DATE, steps, ["The broker does not answer."])

    def note(self, message: str) -> None:
        self.say(printable(message, 1000), style="yellow")

    def say(self, text: str, style: str = "") -> None:
        self.console.print(self._text(text, style), soft_wrap=True)

    def say_even_if_quiet(self, text: str) -> None:
        """For what the user cannot do without, such as a token."""
        was_quiet, self.console.quiet = self.console.quiet, False
        self.say(text)
        self.console.quiet = was_quiet

    def _show(self, status: Status, state: str, steps: str, statistics: list[str]) -> None:
        if self._redraw:
            self._redraw(self._panel(status, steps, statistics))
        elif time.monotonic() >= self._next_line or state != self._state:
            self._next_line, self._state = time.monotonic() + _LINE_SECONDS, state
            self.say("  ".join([time.strftime("%F %T"), steps, *statistics]))

    def _panel(self, status: Status, steps: str, statistics: list[str]) -> Table:
        bar = Table.grid(Column(), Column(overflow="crop"), padding=(0, 1))  # not with a "…"
        bar.add_row(ProgressBar(status.steps, status.env_steps, width=40), self._text(steps))
        panel = Table.grid(Column(overflow="crop"))
        panel.add_row(bar)
        panel.add_row(self._text(" · ".join(statistics), "cyan"))
        return panel

    def _text(self, text: str, style: str = "") -> Text:
        return Text(terminal.for_stream(text, self.console.encoding), style)


def _steps(status: Status) -> str:
    steps = f"{status.env_steps:,}/{status.steps:,} steps"
    if status.state != "running":
        return f"{steps}, {status.state if status.state == 'failed' else status.state_in_words()}"
    if status.env_steps >= status.steps:
        return f"{steps}, finishing"
    if status.seconds_left is None:
        return steps
    return f"{steps}, {timedelta(seconds=round(min(status.seconds_left, 1e10)))} left"


def _statistics(status: Status) -> list[str]:
    statistics = [
        f"{status.steps_per_second:,.0f} steps/s",
        f"{status.updates_per_second:,.0f} updates/s",
    ]
    if len(status.policies) > 1 or status.stages:
        statistics += (
            _of_policy(name, own) for name, own in status.policies.items() if own.survival_steps
        )
        reached = [stage.name for stage in status.stages if stage.share]
        return statistics + [f"stage {name}" for name in reached[-1:]]
    if status.recent_return is not None:
        statistics.append(f"return {status.recent_return:.5g}")
    if status.evaluation and status.evaluation.episodes:
        statistics.append(f"evaluation {status.evaluation.mean_return:.5g}")
    return statistics


def _of_policy(name: str, status: PolicyStatus) -> str:
    wins = "" if status.win_rate is None else f", wins {status.win_rate:.0%}"
    return f"{name} return {status.recent_return:.4g}{wins}"
