"""Events: what has happened in a run that a person, or a launcher, would want to know."""

from typing import Literal

from pydantic import Field

from rollcast.shared.records import Name, Record, printable

MAX_TEXT = 8192
_MAX_HEADLINE = 400
_LAST_TIME = 1e11  # in the year 5138, so that any time can be written as a date

EventKind = Literal[
    "started",
    "paused",
    "resumed",
    "stopped",
    "finished",
    "failed",
    "changed",  # a setting, the number of actors, or the curriculum's stage
    "lost",  # a member has died or gone silent
    "restart",  # of a role, a device or a game, or one that a person has asked for
    "env_failed",
    "parked",
    "unparked",
    "unreadable",
    "recorded",  # a demonstration
    "record",  # a highest return or figure so far
    "warning",
    "error",
    "progress",  # a role's work has first reached the run
    "offline",  # a member cannot reach the broker
]
# These are not stored with the run.
FOR_A_LAUNCHER: tuple[EventKind, ...] = ("progress", "offline")


class Event(Record):
    time: float = Field(ge=0, le=_LAST_TIME)  # seconds since 1970 began, in UTC
    kind: EventKind
    source: Name  # a member's name, `broker` or `launcher`
    text: str = Field(max_length=MAX_TEXT)
    is_trouble: bool = False

    @property
    def headline(self) -> str:
        """Its text without any traceback."""
        return printable(self.text.partition("\n")[0], _MAX_HEADLINE)

    def shortened(self) -> "Event":
        return self.model_copy(update={"text": self.headline})
