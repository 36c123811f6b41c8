"""One connected tab, which is asked for one thing at a time."""

import asyncio
import json
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rollcast.emulators.adapters.agent_slots import MultiAgentStep
from rollcast.emulators.browser import dialects, spaces
from rollcast.emulators.browser.dialects import Dialect
from rollcast.emulators.browser.fields import BadReply, Reply
from rollcast.shared.config.browser import BrowserSettings
from rollcast.shared.records import Array

if TYPE_CHECKING:
    from websockets.asyncio.server import ServerConnection

# A tab that is a reply behind always has one on its way, which shows only if it is waited for.
_LISTEN_EVERY = 100  # requests
_LISTEN_FOR = 3  # times as long as a reply takes


class Tab:
    """Its methods raise BadReply, or websockets' ConnectionClosed."""

    dialect: Dialect

    def __init__(self, socket: "ServerConnection", settings: BrowserSettings) -> None:
        self._socket, self._settings = socket, settings
        self._max_bytes = spaces.max_reply_bytes(settings)
        self._episodes = 0  # games build their world when it is 0
        self._requests, self._waited = 0, 0.0  # since it was last listened to
        self.closed = asyncio.ensure_future(socket.wait_closed())

    async def reset(self, options: Mapping[str, Any]) -> MultiAgentStep:
        request = {"type": "reset", "episode": self._episodes} | (
            {"options": options} if options else {}
        )
        reply = await self._ask(request, self._settings.reset_timeout)
        if not self._episodes:
            self.dialect = dialects.dialect_of(reply, self._settings)
        self._episodes += 1
        env_step = self.dialect.after_reset(reply)
        if not env_step.observations:
            raise BadReply("the reply to reset has no agent")
        return env_step

    async def step(self, actions: Mapping[Any, Array]) -> MultiAgentStep:
        spelt = {agent: self.dialect.spell(action) for agent, action in actions.items()}
        reply = await self._ask({"type": "step", "actions": spelt}, self._settings.step_timeout)
        return self.dialect.after_step(reply)

    async def _ask(self, request: Mapping[str, Any], seconds: float) -> Reply:
        if self._episodes:
            await self._require_silence()
        asked = time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                await self._socket.send(json.dumps(request))
                reply = dialects.parse(await self._socket.recv(), self._max_bytes)
                if reply.get("type") == "ready" and not self._episodes:
                    reply = dialects.parse(await self._socket.recv(), self._max_bytes)
                self._requests += 1
                self._waited += time.monotonic() - asked
                return reply
        except TimeoutError:
            kind = request["type"]
            raise BadReply(
                f"no reply to {kind} in {seconds:g} s (browser.{kind}_timeout)"
            ) from None

    async def _require_silence(self) -> None:
        """A spare message would be taken for the next reply, and so would each after it."""
        seconds = 0.0
        if self._requests >= _LISTEN_EVERY:
            seconds = _LISTEN_FOR * self._waited / self._requests
            self._requests, self._waited = 0, 0.0
        try:
            async with asyncio.timeout(seconds):
                spare = dialects.parse(await self._socket.recv(), self._max_bytes)
        except TimeoutError:
            return
        raise BadReply(
            f"a second reply, of type {spare.get('type')!r:.40}, came with no request. "
            "Send exactly one reply to each reset and each step"
        )
