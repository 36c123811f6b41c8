"""The side panel's account of the run: its state, its slowest work, and buttons to pause it."""

from collections import deque
from html import escape
from typing import Literal

from rollcast.reporting import timings
from rollcast.shared.errors import RollcastError
from rollcast.shared.protocol.status import OUT_OF_DATE
from rollcast.shared.telemetry.stopwatch import TimingProfile
from rollcast.view.following import Follower
from rollcast.view.page import FrameRate, Page

_LOOKS_PER_SECOND = 2
_SLOWEST = 5
_LAST = 1e9  # the place of what goes below a scene's own controls


def block(html: str) -> str:
    """As a part of the panel. Whatever a user or a member has named must have been escaped."""
    return f'<div style="padding: 0.3em 0.9em 0.7em; font-size: 0.8em">{html}</div>'


class RunPanel:
    def __init__(self, page: Page, follower: Follower) -> None:
        self._page, self._follower = page, follower
        self._state = page.gui.add_html("")
        self._pause = page.gui.add_button("Pause the training", disabled=True)
        self._resume = page.gui.add_button("Resume the training", disabled=True)
        with page.gui.add_folder("Slowest operations", order=_LAST):
            self._slowest = page.gui.add_html("")
        # viser calls back on threads of its own.
        self._asked: deque[Literal["pause", "resume"]] = deque(maxlen=1)
        self._pause.on_click(lambda _: self._asked.append("pause"))
        self._resume.on_click(lambda _: self._asked.append("resume"))

    async def keep_current(self) -> None:
        frame_rate = FrameRate(self._page)
        while True:
            self._show()
            await frame_rate.next_frame(_LOOKS_PER_SECOND)
            if self._asked:
                await self._steer(self._asked.pop())
            await self._follower.refresh()

    async def _steer(self, command: Literal["pause", "resume"]) -> None:
        try:
            await self._follower.steer(command)
        except RollcastError as error:
            for client in self._page.get_clients().values():
                client.add_notification("The run did not obey", str(error), color="red")

    def _show(self) -> None:
        follower, status = self._follower, self._follower.status
        state = status.state if status and not follower.trouble else OUT_OF_DATE
        lines = [f"This is {OUT_OF_DATE}. {follower.trouble}"] if follower.trouble else []
        if status:
            versions = [artefact.version for artefact in follower.artefacts.values()]
            lines += [
                f"The run {'was' if follower.trouble else 'is'} {status.state_in_words()}.",
                f"{status.env_steps:,} of {status.steps:,} steps. "
                + (f"Weights version {max(versions):,}." if versions else "No weights yet."),
            ]
        self._pause.disabled = not (state in ("running", "waiting") and follower.is_live)
        self._resume.disabled = state != "paused"
        self._state.content = block("<br>".join(map(escape, lines)))
        self._slowest.content = block(_slowest_of(follower.profile))


def _slowest_of(profile: TimingProfile) -> str:
    rows = [
        f"<tr><td>{escape(row.member)}</td><td>{escape(row.phase)}</td>"
        f'<td align="right">{timings.duration(row.mean_seconds)}</td></tr>'
        for row in timings.work_of(profile)[:_SLOWEST]
    ]
    return f'<table width="100%">{"".join(rows)}</table>' if rows else "Nothing has been timed yet."
