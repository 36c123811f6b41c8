"""What the page is about: a run, or devices with no run."""

from collections.abc import Sequence
from typing import Literal, Protocol

from rollcast.dashboard.history import History
from rollcast.shared.errors import RollcastError
from rollcast.shared.protocol.previews import EnvCommand, Subscription, Tile
from rollcast.shared.protocol.status import Status


class Away(RollcastError):
    """There is no broker to ask."""


class Summary(Status):
    """`GET /api/status`."""

    title: str
    broker: Literal["here", "away", "none"]  # there is none without a run
    trouble: str | None = None  # why it is away
    seconds_left: float | None = None
    envs: list[str] = []  # their ids


class Source(Protocol):
    async def summary(self) -> Summary: ...

    async def history(self) -> History: ...

    async def watch(self, wishes: Sequence[Subscription]) -> tuple[list[Tile], list[Tile]]:
        """Every environment with no detail, and those of the wishes that have news."""

    async def order(self, order: EnvCommand) -> None: ...

    async def control(self, command: Literal["pause", "resume"]) -> None: ...
