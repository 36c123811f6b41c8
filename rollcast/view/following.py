"""Keeps up with a run, by its broker while it has one and by its directory otherwise."""

import asyncio
from pathlib import Path
from typing import Literal

from rollcast import control
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.errors import RollcastError, UserError
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.status import Status
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select
from rollcast.shared.telemetry.stopwatch import TimingProfile


class Replaced(Exception):
    """The directory holds another run now."""


class Follower:
    def __init__(self, directory: RunDirectory, keys: Path | None) -> None:
        self.directory = directory
        self._run = (directory.path, None, keys)
        self._target = control.RunTarget.of(*self._run)
        self._run_id = directory.identity().run_id
        self._checkpoints: list[Path] | None = None
        self.artefacts: dict[str, Artefact] = {}
        self.status: Status | None = None
        self.profile = TimingProfile()
        self.trouble = ""

    @property
    def is_live(self) -> bool:
        return self._target.at_rest is None

    async def refresh(self) -> None:
        """What was last known stands while the broker does not answer, but is out of date."""
        try:
            status = await control.status(*self._run)
            self._require_same_run()
            profile, artefacts = await control.profile(*self._run), await self._newest_weights()
            self._require_same_run()
        except (RollcastError, OSError) as error:  # the run may be being deleted
            if self.status is None and isinstance(error, UserError):
                raise
            self.trouble = str(error)
            return
        self.status, self.profile, self.artefacts, self.trouble = status, profile, artefacts, ""

    async def steer(self, command: Literal["pause", "resume"]) -> None:
        self._require_same_run()
        self.status = await control.command(wire.Control(command=command), *self._run)

    def _require_same_run(self) -> None:
        if self.directory.identity().run_id != self._run_id:
            raise Replaced

    async def _newest_weights(self) -> dict[str, Artefact]:
        have = {name: artefact.version for name, artefact in self.artefacts.items()}
        found = await self._target.look(wire.FetchPolicies(have=have), wire.Policies)
        if isinstance(found, wire.Policies):
            return self.artefacts | found.artefacts
        artefacts, paths = self.artefacts, found.checkpoints.paths()
        if paths != self._checkpoints and (paths or found.checkpoints.initial()):
            artefacts = (await asyncio.to_thread(select, found, "latest")).artefacts
        self._checkpoints = paths
        return artefacts
