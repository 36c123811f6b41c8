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
class TabTurn:
    """A tab's latest steps, and the actions for them. Actions that come too late are ignored."""

    agent_steps: list[AgentStep]
    begun: Begun | None = None
    over: Over | None = None
    actions: dict[int, Array] = field(default_factory=dict)  # by slot
    answered: asyncio.Future[None] = field(default_factory=asyncio.Future)

    @property
    def waiting(self) -> list[int]:
        return [each.slot for each in self.agent_steps if each.step_type < StepType.TERMINATED]


class TabPool:
    """Each game in a tab takes a free env index. No tab ever waits for another."""

    def __init__(self, config: Config, num_envs: int, seed: int) -> None:
        self.spec, self.agents_per_env = spaces.spec_of(config), sum(config.browser.agents.values())
        self.size = num_envs * self.agents_per_env
        self.tabs = 0  # that are connected
        self._config, self._arguments = config, arguments_by_stage(config)
        self._layout = Layout(self.spec, config.env, self.agents_per_env, counts_wins=True)
        self._random = np.random.default_rng(seed)
        self._stage_weights = StageWeights()
        # By env index; done once cut short.
        self._games: dict[int, asyncio.Future[None]] = {}
        self._arrived: list[deque[TabTurn]] = [deque() for _ in range(num_envs)]
        self._asking: dict[int, TabTurn] = {}  # by slot
        self._news = asyncio.Event()
        self._is_polled = False
        self._borrower: TabPool | None = None
        self._lender: TabPool | None = None

    def lend(self) -> "TabPool":
        """A pool of one environment, which borrows a tab from this one while it is polled."""
        self._borrower = TabPool(self._config, 1, 0)
        self._borrower._lender = self
        return self._borrower

    async def host(self, tab: Tab) -> None:
        """Play one game in this tab."""
        borrower = self._borrower
        if borrower and borrower._is_polled and not borrower._games:
            await borrower.host(tab)
            return
        env_index = next(
            env_index for env_index in itertools.count() if env_index not in self._games
        )
        cut = self._games[env_index] = asyncio.Future()
        try:
            await self._play(tab, env_index, cut)
        except BaseException:
            self._cut(env_index)
            raise
        finally:
            del self._games[env_index]

    def send(self, slots: Array, actions: Array) -> None:
        for slot, action in zip(slots.tolist(), actions, strict=True):
            turn = self._asking.pop(slot)
            turn.actions[slot] = action
            if len(turn.actions) == len(turn.waiting):
                turn.answered.set_result(None)

    def set_stage_weights(self, stage_weights: StageWeights) -> None:
        self._stage_weights = stage_weights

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
            *gather(agent_step for turn in turns for agent_step in turn.agent_steps),
            *(turn.over for turn in turns if turn.over),
        ]

    async def render(self) -> Picture | None:
        raise UserError("A browser game cannot be filmed from here. Record its tab.")

    def pause(self) -> None:
        self._is_polled = False
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """The seed is ignored, since a tab cannot be seeded."""
        for env_index, queue in enumerate(self._arrived):
            if queue or env_index in self._games:
                self._cut(env_index)
                self._arrived[env_index] = deque(
                    [TabTurn([], over=Over(env_index=env_index, is_whole=False))]
                )

    def restart(self, env_index: int) -> None:
        self._cut(env_index)

    async def close(self) -> None:
        self.pause()

    async def _play(self, tab: Tab, env_index: int, cut: asyncio.Future[None]) -> None:
        settings = self._config.browser
        stage = draw_stage(self._stage_weights, len(self._arguments), self._random)
        agent_ids = AgentIds(self._config)
        agent_slots = AgentSlots(self._layout, env_index, agent_ids.side_of, settings.vanish_reward)
        env_step = await tab.reset(self._arguments[stage])
        agent_ids.take(env_step, tab.dialect.roles)
        turn = TabTurn(agent_slots.take(env_step), begun=Begun(env_index=env_index, stage=stage))
        for steps in itertools.count(1):
            if cut.done():
                return
            self._deliver(env_index, turn)
            if turn.over:
                return
            ends = (turn.answered, cut, tab.closed)
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if cut.done() or tab.closed.done():
                self._cut(env_index)
                return
            env_step = await tab.step(
                {a: turn.actions[own.slot] for a, own in agent_slots.playing.items()}
            )
            if steps >= settings.max_steps:
                cut_off = dict.fromkeys(env_step.observations, StepType.TRUNCATED)
                env_step = replace(env_step, endings=cut_off | dict(env_step.endings))
            agent_ids.take(env_step, tab.dialect.roles)
            turn = TabTurn(agent_slots.take(env_step))
            turn.over = None if agent_slots.playing else Over(env_index=env_index, is_whole=True)

    def _cut(self, env_index: int | None) -> None:
        if env_index is None or env_index not in self._games or self._games[env_index].done():
            return
        self._games[env_index].set_result(None)
        queue = self._arrived[env_index]
        if queue and queue[-1].begun:  # unseen, so tabs that come and go pile nothing up
            queue.pop()
        elif not (queue and queue[-1].over):
            self._deliver(env_index, TabTurn([], over=Over(env_index=env_index, is_whole=False)))

    def _deliver(self, env_index: int, turn: TabTurn) -> None:
        self._arrived[env_index].append(turn)
        self._news.set()
