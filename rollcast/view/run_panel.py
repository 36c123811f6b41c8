"""The side panel's account of the run: its state, its slowest work, and a button to pause it."""

import threading
from html import escape

from rollcast.reporting import timings
from rollcast.shared.errors import RollcastError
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
        with page.gui.add_folder("Slowest operations", order=_LAST):
            self._slowest = page.gui.add_html("")
        self._is_clicked = threading.Event()  # viser calls back on threads of its own
        self._pause.on_click(lambda _: self._is_clicked.set())

    async def keep_current(self) -> None:
        frame_rate = FrameRate(self._page)
        while True:
            self._show()
            await frame_rate.next_frame(_LOOKS_PER_SECOND)
            if self._is_clicked.is_set():
                self._is_clicked.clear()
                await self._toggle_pause()
            await self._follower.refresh()

    async def _toggle_pause(self) -> None:
        try:
            await self._follower.toggle_pause()
        except RollcastError as error:
            for client in self._page.get_clients().values():
                client.add_notification("The run did not obey", str(error), color="red")

    def _show(self) -> None:
        follower, status = self._follower, self._follower.status
        lines = [follower.trouble] if follower.trouble else []
        if status:
            versions = [artefact.version for artefact in follower.artefacts.values()]
            lines += [
                f"The run is {status.state_in_words()}.",
                f"{status.env_steps:,} of {status.steps:,} steps. "
                + (f"Weights version {max(versions):,}." if versions else "No weights yet."),
            ]
            verb = "Resume" if status.state == "paused" else "Pause"
            self._pause.label = f"{verb} the training"
        self._pause.disabled = not follower.is_live
        self._state.content = block("<br>".join(map(escape, lines)))
        self._slowest.content = block(_slowest_of(follower.profile))


def _slowest_of(profile: TimingProfile) -> str:
    rows = [
        f"<tr><td>{escape(row.member)}</td><td>{escape(row.phase)}</td>"
        f'<td align="right">{timings.duration(row.mean_seconds)}</td></tr>'
        for row in timings.work_of(profile)[:_SLOWEST]
    ]
    return f'<table width="100%">{"".join(rows)}</table>' if rows else "Nothing has been timed yet."
