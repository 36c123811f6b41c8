"""A run: its broker for the present, and its directory for the past."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from rollcast import control
from rollcast.dashboard.history import History, HistoryReader
from rollcast.dashboard.source import Away, Summary
from rollcast.shared.errors import UserError
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.previews import EnvCommand, Subscription, Tile
from rollcast.shared.protocol.status import OVER, Status
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.transport.connection import Answer, Connection, Disconnected, Refusal

_ANSWER_SECONDS = 2.5
_FRESH_SECONDS = 0.1
_SILENT = "The broker does not answer."
_HELD_UP = "The run trains in process, and is held up in a step or an update."


class RunSource:
    def __init__(
        self, directory: RunDirectory | None, broker: str | None, keys: Path | None
    ) -> None:
        """With a broker's address, the directory need not hold a run yet."""
        self._directory, self._keys = directory, keys
        self._address = control.address_of(broker, keys, "operator") if broker else None
        self._history_reader = HistoryReader(directory) if directory else None
        self._connections: dict[bool, Connection] = {}
        self._serial = 0
        self._envs: list[str] = []
        self._listed_until = self._silent_until = 0.0
        self._last = Status(state="waiting", reason="for the broker", steps=0)

    async def summary(self) -> Summary:
        try:
            status = self._last = (await self._ask(wire.AskStatus(), wire.StatusReport)).status
            if time.monotonic() > self._listed_until:  # else a page's round has just listed them
                self._note(await self._ask(wire.Watch(), wire.Tiles))
            return Summary(**dict(status), title=self._title(), broker="here", envs=self._envs)
        except Away as away:
            trouble = str(away)
        stored = await asyncio.to_thread(self._stored_status)
        status = stored or self._last_known()
        known: dict[str, Any] = dict(status) | {"title": self._title()}
        if not self._is_in_process:
            return Summary(**known, broker="away", trouble=self._directory_trouble() or trouble)
        held_up = self._directory_trouble() or _HELD_UP
        return Summary(**known, broker="in process", trouble=None if status.is_current else held_up)

    async def history(self) -> History:
        return (
            await asyncio.to_thread(self._history_reader.read)
            if self._history_reader
            else History()
        )

    async def watch(self, subscriptions: Sequence[Subscription]) -> tuple[list[Tile], list[Tile]]:
        try:
            request = wire.Watch(subscriptions=list(subscriptions), after=self._serial)
            tiles = await self._ask(request, wire.Tiles, has_subscriptions=True)
        except Away:
            return [], []
        # A restarted broker counts from 0 again.
        self._serial = tiles.serial if tiles.serial >= self._serial else 0
        self._note(tiles)
        return tiles.listed, tiles.shown

    async def send_command(self, command: EnvCommand) -> None:
        await self._ask(wire.Command(command=command), wire.Done)

    async def control(self, command: Literal["pause", "resume"]) -> None:
        await self._ask(wire.Control(command=command), wire.StatusReport)

    @property
    def _is_in_process(self) -> bool:
        return self._directory is not None and control.is_in_process(self._directory)

    def _note(self, tiles: wire.Tiles) -> None:
        self._envs = [tile.id for tile in tiles.listed]
        self._listed_until = time.monotonic() + _FRESH_SECONDS

    async def _ask(
        self, request: wire.Message, answer: type[Answer], *, has_subscriptions: bool = False
    ) -> Answer:
        """Subscriptions belong to a connection, so they have one of their own."""
        if time.monotonic() < self._silent_until:  # or pages would wait for each question in turn
            raise Away(_SILENT)
        try:
            connection = self._connections.get(has_subscriptions)
            if not (connection and connection.is_open):
                connection = self._connections[has_subscriptions] = self._connect()
            try:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    return await connection.ask(request, answer)
            except (Disconnected, TimeoutError):
                connection.close()
                self._silent_until = time.monotonic() + _FRESH_SECONDS
                raise Away(_SILENT) from None
        except Refusal:
            raise
        except UserError as error:  # such as the wrong keys
            raise Away(str(error)) from None

    def _connect(self) -> Connection:
        if self._address:
            return Connection(self._address)
        assert self._directory
        control.refuse_in_process(self._directory)
        if not ((live := self._directory.live_broker()) and live.endpoint):
            raise Away("The run has no broker just now.")
        return Connection(control.address_of(str(self._directory.path), self._keys, "operator"))

    def _stored_status(self) -> Status | None:
        """None for a broker that is there and does not answer, since that has not stopped."""
        directory = self._directory
        try:
            live = directory and directory.live_broker()
            if directory and directory.holds_run and not (live and live.endpoint):
                return control.status_at_rest(directory)
        except UserError as error:  # the directory is damaged
            return Status(state="failed", reason=str(error), steps=self._last.steps)
        return None

    def _last_known(self) -> Status:
        """An ending holds, unless a directory would have shown it."""
        if self._last.state in OVER and not self._directory:
            return self._last.model_copy(update={"members": [], "devices": []})
        return self._last.out_of_date()

    def _directory_trouble(self) -> str | None:
        if self._directory and not self._directory.identity_file.path.exists():
            return f"There is no run in {self._directory.path} just now."
        return None

    def _title(self) -> str:
        directory = self._directory
        with contextlib.suppress(UserError):
            if directory and directory.holds_run:
                config = directory.config()
                what = f"{config.algo_title} on {Path(config.env_kind.title).name}"
                return f"{directory.path.resolve().name}: {what}"
        return self._address.endpoint if self._address else "rollcast"
