"""Keeps up with a run, by its broker while it has one and by its directory otherwise."""

import asyncio
from pathlib import Path

from rollcast import control
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.errors import RollcastError, UserError
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.status import Status
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select
from rollcast.shared.telemetry.stopwatch import TimingProfile


class Follower:
    def __init__(self, directory: RunDirectory, keys: Path | None) -> None:
        self.directory = directory
        self._run = (directory.path, None, keys)
        self._target = control.RunTarget.of(*self._run)
        self._checkpoints: list[Path] | None = None
        self.artefacts: dict[str, Artefact] = {}
        self.status: Status | None = None
        self.profile = TimingProfile()
        self.trouble = ""

    @property
    def is_live(self) -> bool:
        return self._target.at_rest is None

    async def refresh(self) -> None:
        """What was last known stands while the broker does not answer."""
        try:
            self.status = await control.status(*self._run)
            self.profile = await control.profile(*self._run)
            await self._fetch_weights()
            self.trouble = ""
        except RollcastError as error:
            if self.status is None and isinstance(error, UserError):
                raise
            self.trouble = str(error)

    async def toggle_pause(self) -> None:
        is_paused = self.status and self.status.state == "paused"
        self.status = await control.command(
            wire.Control(command="resume" if is_paused else "pause"), *self._run
        )

    async def _fetch_weights(self) -> None:
        have = {name: artefact.version for name, artefact in self.artefacts.items()}
        found = await self._target.look(wire.FetchPolicies(have=have), wire.Policies)
        if isinstance(found, wire.Policies):
            self.artefacts = self.artefacts | found.artefacts
        elif (paths := found.checkpoints.paths()) != self._checkpoints:
            if paths or found.checkpoints.initial():
                self.artefacts = (await asyncio.to_thread(select, found, "latest")).artefacts
            self._checkpoints = paths
