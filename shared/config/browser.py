"""The `[browser]` section: where tabs connect, and what their game sees and does."""

import ipaddress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rollcast.shared.config.section import Real, Section, Whole
from rollcast.shared.config.teams import PlainName
from rollcast.shared.data.spaces import MAX_BOUND

ENV_ID = "browser"
# These do not change what is learnt.
CONNECTION_KEYS = tuple(f"browser.{key}" for key in ("host", "port", "origins", "token", "tabs"))

_MIN_TOKEN = 16


def _as_a_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple | dict) else [value]


Shape = Annotated[
    tuple[Annotated[Whole, Field(ge=1)], ...], Field(max_length=8), BeforeValidator(_as_a_list)
]
Bound = Annotated[Real, Field(gt=-MAX_BOUND, lt=MAX_BOUND)]
Control = tuple[Bound, Bound] | Literal["flag"] | Annotated[Whole, Field(ge=2, le=1 << 16)]


class BrowserSettings(Section):
    observation: dict[str, Shape] | Shape = ()
    """The length or shape of an observation, or a table of those for an object of arrays."""
    actions: dict[str, Control] = {}
    """An action's fields, in order. Each is `[low, high]`, `"flag"`, or a number of choices."""
    agents: dict[PlainName, Annotated[Whole, Field(ge=1, le=256)]] = Field(
        default={"default": 1}, min_length=1, max_length=16
    )
    """Each role or id prefix, and the most agents that a game has of it."""
    max_steps: Whole = Field(default=1_000, ge=1)
    """A game is truncated after this many steps."""
    vanish_reward: Real = Field(default=0.0, gt=-MAX_BOUND, lt=MAX_BOUND)
    """The last reward of an agent that a reply leaves out."""
    host: str = Field(default="127.0.0.1", min_length=1)
    """Where the actor listens. Any but a loopback address needs `browser.token`."""
    port: Whole = Field(default=8765, ge=1, le=65535)
    """The port of its WebSocket, and of the example page."""
    origins: Annotated[tuple[str, ...], BeforeValidator(_as_a_list)] = ()
    """Pages that may connect besides those served from loopback, such as `https://my.game`."""
    token: str = ""
    """If it is set, a tab must have `?token=` and this in the address that it connects to."""
    tabs: Whole = Field(default=16, ge=1, le=256)
    """The most tabs that may be connected at once."""
    reset_timeout: Real = Field(default=30.0, gt=0, le=1e9)
    """Seconds in which a tab must answer a reset."""
    step_timeout: Real = Field(default=10.0, gt=0, le=1e9)
    """Seconds in which a tab must answer a step."""

    @property
    def address(self) -> str:
        """As a tab on this machine reaches it."""
        host = "127.0.0.1" if self.host == "0.0.0.0" else "::1" if self.host == "::" else self.host
        return f"ws://{f'[{host}]' if ':' in host else host}:{self.port}"

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        for name, control in self.actions.items():
            if isinstance(control, tuple) and control[0] > control[1]:
                raise ValueError(f"browser.actions.{name} should be [low, high], the lower first.")
        if not is_loopback(self.host) and len(self.token) < _MIN_TOKEN:
            raise ValueError(
                f"browser.host is {self.host}, so other machines could feed this run. Set "
                f"browser.token to {_MIN_TOKEN} or more random characters."
            )
        return self


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
