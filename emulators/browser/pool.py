"""A pool whose games are played in browser tabs, which come and go."""

import asyncio
import contextlib
import itertools
from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np

from rollcast.emulators.adapters.agent_slots import AgentSlots, AgentStep, Layout, gather
from rollcast.emulators.adapters.base import arguments_by_stage, draw_stage
from rollcast.emulators.browser import spaces
from rollcast.emulators.browser.agent_ids import AgentIds
from rollcast.emulators.browser.tab import Tab
from rollcast.emulators.pool import Begun, Event, Over, Picture, StepType
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.records import Array

_POLL_SECONDS = 0.2


@dataclass
class Turn:
    """What a game has just said, and the way to answer. An answer that is too late goes nowhere."""

    entries: list[AgentStep]
    begun: Begun | None = None
    over: Over | None = None
    actions: dict[int, Array] = field(default_factory=dict)  # by slot
    answered: asyncio.Future[None] = field(default_factory=asyncio.Future)

    @property
    def waiting(self) -> list[int]:
        return [each.slot for each in self.entries if each.kind < StepType.TERMINATED]


class TabPool:
    """A tab has a place for one game at a time. No tab ever waits for another."""

    def __init__(self, config: Config, places: int, seed: int) -> None:
        self.spec, self.seats = spaces.spec_of(config), sum(config.browser.agents.values())
        self.size = places * self.seats
        self._config, self._arguments = config, arguments_by_stage(config)
        self._layout = Layout(self.spec, self.seats, counts_wins=True)
        self._random = np.random.default_rng(seed)
        self._course = StageWeights()
        self._games: dict[int, asyncio.Future[None]] = {}  # by place; done once it is cut short
        self._arrived: list[deque[Turn]] = [deque() for _ in range(places)]
        self._asking: dict[int, Turn] = {}  # by slot
        self._news = asyncio.Event()
        self._is_polled = False
        self._borrower: TabPool | None = None
        self._lender: TabPool | None = None

    def lend(self) -> "TabPool":
        """A pool of one place, which takes a tab from this one for as long as it is polled."""
        self._borrower = TabPool(self._config, 1, 0)
        self._borrower._lender = self
        return self._borrower

    async def host(self, tab: Tab) -> None:
        """Play one game in it."""
        borrower = self._borrower
        if borrower and borrower._is_polled and not borrower._games:
            await borrower.host(tab)
            return
        place = next(place for place in itertools.count() if place not in self._games)
        cut = self._games[place] = asyncio.Future()
        try:
            await self._play(tab, place, cut)
        except BaseException:
            self._cut(place)
            raise
        finally:
            del self._games[place]

    def send(self, slots: Array, actions: Array) -> None:
        for slot, action in zip(slots.tolist(), actions, strict=True):
            turn = self._asking.pop(slot)
            turn.actions[slot] = action
            if len(turn.actions) == len(turn.waiting):
                turn.answered.set_result(None)

    def steer(self, course: StageWeights) -> None:
        self._course = course

    async def poll(self) -> list[Event]:
        self._is_polled = True
        if self._lender and not self._games:  # at the end of a run, no game there would ever end
            self._lender._cut(min(self._lender._games, default=None))
        self._news.clear()
        if not any(self._arrived):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._news.wait()
        await asyncio.sleep(0)  # so that other tabs' replies join this batch
        turns = [queue.popleft() for queue in self._arrived if queue]
        self._asking |= {slot: turn for turn in turns for slot in turn.waiting}
        return [
            *(turn.begun for turn in turns if turn.begun),
            *gather(entry for turn in turns for entry in turn.entries),
            *(turn.over for turn in turns if turn.over),
        ]

    async def render(self) -> Picture | None:
        raise UserError("A browser game cannot be filmed from here. Record its tab.")

    def pause(self) -> None:
        self._is_polled = False
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """No seed reaches a tab."""
        for place, queue in enumerate(self._arrived):
            if queue or place in self._games:
                self._cut(place)
                self._arrived[place] = deque([Turn([], over=Over(place=place, is_whole=False))])

    def restart(self, place: int) -> None:
        self._cut(place)

    async def close(self) -> None:
        self.pause()

    async def _play(self, tab: Tab, place: int, cut: asyncio.Future[None]) -> None:
        settings = self._config.browser
        stage = draw_stage(self._course, len(self._arguments), self._random)
        roster = AgentIds(self._config)
        table = AgentSlots(self._layout, place, roster.side_of, settings.vanish_reward)
        scene = await tab.reset(self._arguments[stage])
        roster.take(scene, tab.dialect.roles)
        turn = Turn(table.take(scene), begun=Begun(place=place, stage=stage))
        for steps in itertools.count(1):
            if cut.done():
                return
            self._deliver(place, turn)
            if turn.over:
                return
            ends = (turn.answered, cut, tab.closed)
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if cut.done() or tab.closed.done():
                self._cut(place)
                return
            scene = await tab.step({a: turn.actions[own.slot] for a, own in table.playing.items()})
            if steps >= settings.max_steps:
                cut_off = dict.fromkeys(scene.observations, StepType.TRUNCATED)
                scene = replace(scene, endings=cut_off | dict(scene.endings))
            roster.take(scene, tab.dialect.roles)
            turn = Turn(table.take(scene))
            turn.over = None if table.playing else Over(place=place, is_whole=True)

    def _cut(self, place: int | None) -> None:
        if place is None or place not in self._games or self._games[place].done():
            return
        self._games[place].set_result(None)
        queue = self._arrived[place]
        if queue and queue[-1].begun:  # unseen, so tabs that come and go pile nothing up
            queue.pop()
        elif not (queue and queue[-1].over):
            self._deliver(place, Turn([], over=Over(place=place, is_whole=False)))

    def _deliver(self, place: int, turn: Turn) -> None:
        self._arrived[place].append(turn)
        self._news.set()
