"""What the page is about: a run, or devices with no run."""

from collections.abc import Sequence
from typing import Literal, Protocol

from rollcast.dashboard.history import History
from rollcast.shared.errors import RollcastError
from rollcast.shared.protocol.previews import EnvCommand, Subscription, Tile
from rollcast.shared.protocol.status import OVER, Status


class Away(RollcastError):
    """There is no broker to ask."""


class Summary(Status):
    """`GET /api/status`."""

    title: str
    broker: Literal["here", "in process", "away", "none"]  # there is none without a run
    trouble: str | None = None  # why it is away
    envs: list[str] = []  # their ids

    @property
    def is_over(self) -> bool:
        return self.is_current and self.broker != "none" and self.state in OVER


class DashboardSource(Protocol):
    async def summary(self) -> Summary: ...

    async def history(self) -> History: ...

    async def watch(self, subscriptions: Sequence[Subscription]) -> tuple[list[Tile], list[Tile]]:
        """Every environment without detail, and a tile for each subscription that has a new one."""

    async def send_command(self, command: EnvCommand) -> None: ...

    async def control(self, command: Literal["pause", "resume"]) -> None: ...
