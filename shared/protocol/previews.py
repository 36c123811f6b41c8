"""Previews of environments: a dashboard's subscriptions, its commands, and the tiles it gets."""

from collections.abc import Iterable
from typing import Annotated, Literal, get_args

from pydantic import Field

from rollcast.shared.records import Array, Name, Record, stored_as

MAX_PREVIEWED_ENVS = 64  # that each actor offers
MAX_SUBSCRIPTIONS = 64  # from each dashboard
MAX_PICTURE_BYTES = 16 << 20
EXPIRY_SECONDS = 3.0  # after which a subscription that is not renewed expires

# A device's name, or an actor's with an env index, as in `actor-0.3`.
TileId = Annotated[str, Field(min_length=1, max_length=80)]
Share = Annotated[float, Field(ge=0, le=1)]
Words = Annotated[str, Field(max_length=500)]
Detail = Literal["small", "large", "exact"]


class Subscription(Record):
    """Asks for an environment's previews, and perhaps control of a device. It must be renewed."""

    id: TileId
    detail: Detail = "small"
    is_taken: bool = False
    is_recording: bool = False


def period_of(subscription: Subscription) -> float:
    """Seconds between its pictures, CPU time allowing."""
    return 1 / 15 if subscription.is_taken else 0.2 if subscription.detail == "large" else 0.9


def merged(subscriptions: Iterable[Subscription]) -> dict[str, Subscription]:
    """One subscription for each environment, with the most that any of these asks for."""
    found: dict[str, Subscription] = {}
    for subscription in subscriptions:
        other = found.get(subscription.id, subscription)
        found[subscription.id] = Subscription(
            id=subscription.id,
            detail=max(subscription.detail, other.detail, key=get_args(Detail).index),
            is_taken=subscription.is_taken or other.is_taken,
            is_recording=subscription.is_recording or other.is_recording,
        )
    return found


class EnvCommand(Record):
    id: TileId
    verb: Literal["restart_env", "restart_game", "touch", "back"]
    fingers: dict[Name, tuple[Share, Share]] = Field(default={}, max_length=10)
    """For `touch`: all that are down from now on, as shares of the picture's width and height."""
    is_wide: bool = True  # whether that picture was; the device may have turned since

    @property
    def is_restart(self) -> bool:
        return self.verb in ("restart_env", "restart_game")


class Mark(Record):
    """Something that a game's profile knows of a picture."""

    label: Words
    box: tuple[float, float, float, float]  # x, y, width and height, as shares
    kind: Literal["screen", "observation", "button", "gesture", "reading"]
    is_sure: bool = True


class Tile(Record):
    """An environment, as it is now. Without a subscription, it has only its first fields."""

    id: TileId
    member: str | None = None
    is_device: bool = False
    status: Words = ""
    trouble: Words | None = None
    episode_return: Annotated[float | None, stored_as("score")] = None  # of the episode so far
    steps: int | None = None
    action: Words | None = None
    picture: Array | None = None  # a JPEG's bytes, or a PNG's if it is exact
    no_picture: Words | None = None  # why there is none
    marks: list[Mark] = Field(default=[], max_length=256)
    buttons: dict[Name, tuple[Share, Share]] = Field(default={}, max_length=64)
    can_record: bool = False
    recorded: int = 0  # episodes
    note: Words | None = None  # such as what came of a trial episode
