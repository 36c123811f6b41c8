"""The `[android]` section: which game, on which devices."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from rollcast.shared.config.section import AnyCase, Section, Whole

ENV_ID = "android"
MAX_DEVICES = 256

_SERIAL = re.compile(r"[\w\[][\w.:\[\]-]{0,63}", re.ASCII)


class AndroidSettings(Section):
    profile: str = ""
    """The game's profile: a name, such as `hcr2`, or a folder on the broker's host."""
    devices: tuple[str, ...] = Field(default=(), max_length=MAX_DEVICES)
    """adb's serials, such as `127.0.0.1:5555`. The broker shares them out among the actors."""
    virtual: Whole = Field(default=0, ge=0, le=MAX_DEVICES)
    """If no device is listed, use this many virtual ones, which their actors start."""
    capture: Annotated[Literal["auto", "scrcpy", "raw", "png"], AnyCase] = "auto"
    """`scrcpy`, or screencap as `raw` or `png`. `auto` is scrcpy if its server is at hand."""
    touch: Annotated[Literal["auto", "scrcpy", "input"], AnyCase] = "auto"
    """`scrcpy`, or Android's `input` command. `auto` is scrcpy whenever that captures."""
    scrcpy_server: str = ""
    """scrcpy's server file on the actors' hosts, version 2.0 to 4.1, to put on each device."""
    adb: str = Field(default="", pattern=r"^([\w.-]+:\d{1,5})?$")
    """The adb server, as `HOST:PORT`. By default it is adb's own, which is started if need be."""
    restart_command: tuple[str, ...] = ()
    """An actor runs it to restart a device. It may hold {serial}, {host}, {port} and {number}."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.devices or tuple(f"virtual-{number}" for number in range(self.virtual))

    @field_validator("devices", mode="before")
    @classmethod
    def _as_a_list(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("devices")
    @classmethod
    def _are_serials(cls, serials: tuple[str, ...]) -> tuple[str, ...]:
        serials = tuple(map(str.strip, serials))
        if not all(map(_SERIAL.fullmatch, serials)):
            raise ValueError("Each should be a serial as `adb devices` lists it, or HOST:PORT")
        if len(set(serials)) < len(serials):
            raise ValueError("Each device should be listed once")
        return serials

    @field_validator("restart_command", mode="before")
    @classmethod
    def _as_words(cls, value: Any) -> Any:
        return shlex.split(value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _can_touch(self) -> Self:
        if self.touch == "scrcpy" and self.capture in ("raw", "png"):
            raise ValueError("android.touch can be scrcpy only if android.capture is too.")
        return self
