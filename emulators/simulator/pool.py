"""A pool of environments in a child process, which is replaced when it fails."""

import asyncio
import logging
import time
from collections import deque
from typing import NamedTuple, Self

from rollcast.emulators.pool import Event, Move, Picture
from rollcast.emulators.simulator import messages
from rollcast.emulators.simulator.process import EnvFailure, SimulatorProcess
from rollcast.shared import seeds
from rollcast.shared.code import fingerprint
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.protocol.previews import Detail
from rollcast.shared.records import Array
from rollcast.shared.telemetry.events import event
from rollcast.shared.telemetry.meter import Meter

__all__ = ["Description", "EnvFailure", "KeepsFailing", "SimulatorPool", "describe"]

log = logging.getLogger(__name__)

MAX_FAILURES = 5  # in a row, with no step in between
_TRIAL_RESETS, _TRIAL_SECONDS = 10, 0.25


class KeepsFailing(RunFailed):
    """The pool has given up. If it is polled again, it starts afresh."""


class Description(NamedTuple):
    spec: Spec
    code: Fingerprint
    streams: int = 0  # agents that one actor plays at once, if that is known


async def describe(config: Config) -> Description:
    """Make one environment to read its spaces, and close it without a step."""
    child = SimulatorProcess()
    try:
        opened = await child.open(messages.Open(config=config, count=1, seed=config.seed))
        if not config.env.realtime:  # a reset would move it
            await _try_resets(child, config)
        # A factory may return a vector of a size of its own.
        return Description(
            opened.spec, opened.code, max(opened.size, config.actors.envs * opened.agents_per_env)
        )
    except EnvFailure as failure:
        if failure.raised.is_mistake:
            raise UserError(str(failure)) from None
        raise UserError(
            f"env.id: while it was being made, {config.env.id} {failure}\n"
            "Check env.kwargs, and that what the environment needs is installed."
        ) from None
    finally:
        await child.close()


async def _try_resets(child: SimulatorProcess, config: Config) -> None:
    """Reset a few times, to find mistakes before a run begins.

    A crash may be bad luck, and is left to the actors.
    """
    enough = time.monotonic() + _TRIAL_SECONDS
    for trial in range(_TRIAL_RESETS):
        request = messages.Reset(seed=None if trial else config.seed, stage_weights=StageWeights())
        try:
            await child.ask(request, messages.Stepped, config.env.step_timeout)
        except EnvFailure as failure:
            if failure.raised.is_mistake:
                raise
            return
        if time.monotonic() > enough:
            return


class SimulatorPool:
    spec: Spec
    size: int
    agents_per_env: int
    code: Fingerprint

    def __init__(
        self,
        config: Config,
        count: int,
        seed: int,
        meter: Meter,
        *,
        renders: bool = False,
        shares_generator: bool = False,
        member: messages.Owner | None = None,
    ) -> None:
        self._renders, self._shares_generator, self._member = renders, shares_generator, member
        self._config, self._timeout = config, config.env.step_timeout
        self._count = count
        self._meter = meter
        meter.add("env_restarts", 0)  # so that the first is an increase
        self._child: SimulatorProcess | None = None
        self._stage_weights = StageWeights()
        self._moves: list[Move] = []
        self._restarts: set[int] = set()
        self.reset(seed)
        self._has_stepped = False

    async def __aenter__(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> None:
        opened = await self._start()
        self.spec, self.size, self.agents_per_env = opened.spec, opened.size, opened.agents_per_env
        self.code = opened.code
        self._dtypes = {name: own.dtype for name, own in self.spec.sides.items()}

    def send(self, slots: Array, actions: Array) -> None:
        self._moves.append((slots, actions))

    def set_stage_weights(self, stage_weights: StageWeights) -> None:
        self._stage_weights = stage_weights

    def pause(self) -> None:
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """After a seed, all that follows is repeatable, the seeds of replacements included."""
        self._is_resetting = True
        if seed is not None:
            self._seed = seed
            self._next_seed: int | None = seed
            self._failures = 0
            self._crashes = 0  # of steps and resets, since the seed
            self._causes: deque[str] = deque(maxlen=MAX_FAILURES)  # no poll can meet more

    def restart(self, env_index: int) -> None:
        """Cut that game short, at the next poll. If the child hangs, it is replaced."""
        self._restarts.add(env_index)
        if self._child:
            self._child.lose_patience()

    @property
    def hung_seconds(self) -> float:
        return self._child.hung_seconds if self._child else 0

    async def poll(self) -> list[Event]:
        while True:
            if not self._child:
                self._require_same(await self._start())
            assert self._child
            request = self._next_request()
            try:
                reply = await self._child.ask(request, messages.Stepped, self._timeout)
            except EnvFailure as failure:
                self._crashes += 1
                self._causes.append(str(failure))
                await self._give_up_on_child(failure, may_pass=not failure.raised.is_mistake)
                continue
            if isinstance(request, messages.Step):
                self._failures, self._has_stepped = 0, True
            return reply.unpack(self._dtypes)

    def take_failures(self) -> list[str]:
        """Why each step or reset has failed, since this was last asked."""
        causes = list(self._causes)
        self._causes.clear()
        return causes

    async def render(self) -> Picture:
        assert self._child, "the pool is not open"
        try:
            return await self._child.ask(messages.Render(), Picture, self._timeout)
        except EnvFailure as failure:
            why = failure.as_sentence("Its render()")
            raise UserError(f"The environment cannot be filmed. {why}") from None

    async def render_text(self) -> str:
        assert self._child, "the pool is not open"
        try:
            return (await self._child.ask(messages.RenderText(), messages.Text, self._timeout)).text
        except EnvFailure as failure:
            raise UserError(f"The game cannot be shown: {failure}") from None

    async def render_previews(self, envs: list[tuple[int, Detail]]) -> messages.Previews | None:
        """None while there is no game. Raises EnvFailure, and leaves a crash to the next poll."""
        if self._is_resetting or not self._child:
            return None
        return await self._child.render_previews(messages.RenderPreview(envs=envs), self._timeout)

    async def close(self) -> None:
        if self._child:
            await self._child.close()

    def _require_same(self, replacement: messages.Opened) -> None:
        self.spec.require_same(replacement.spec)
        if changed := fingerprint.changes(self.code, replacement.code):
            raise UserError(
                f"The environment had to be made again, but there has been a change in {changed} "
                "since it was first made. Undo that, or run the command again."
            )

    def _next_request(self) -> messages.Message:
        """During a restart, the other environments' actions are kept for the next step."""
        env_indices, self._restarts = sorted(self._restarts), set()
        if env_indices and not self._is_resetting:
            return messages.Restart(env_indices=env_indices, stage_weights=self._stage_weights)
        moves, self._moves = self._moves, []
        if self._is_resetting:
            self._is_resetting = False
            seed, self._next_seed = self._next_seed, None
            return messages.Reset(seed=seed, stage_weights=self._stage_weights)
        return messages.Step(moves=moves, stage_weights=self._stage_weights)

    async def _start(self) -> messages.Opened:
        request = messages.Open(
            config=self._config,
            count=self._count,
            seed=seeds.derive(self._seed, self._crashes),
            renders=self._renders,
            shares_generator=self._shares_generator,
            member=self._member,
        )
        while True:
            self._child = SimulatorProcess()
            try:
                opened = await self._child.open(request)
            except EnvFailure as failure:
                # What could be imported before may be out of reach for just a moment.
                may_pass = self._has_stepped or not failure.raised.is_mistake
                await self._give_up_on_child(failure, may_pass=may_pass)
                continue
            self._meter.watch_env(opened.pid)
            return opened

    async def _give_up_on_child(self, failure: EnvFailure, *, may_pass: bool) -> None:
        if not may_pass:
            raise UserError(str(failure)) from None
        self._failures += 1
        cause = f"{failure}\n{failure.raised.trace}".strip()
        log.warning("Replacing the environment: %s", cause, extra=event("env_failed"))
        self._is_resetting, self._next_seed = True, seeds.derive(self._seed, self._crashes)
        await self.close()
        self._child = None
        if self._failures >= MAX_FAILURES:
            raise KeepsFailing(
                f"The environment failed {MAX_FAILURES} times in a row. The last time, it {failure}"
            ) from None
        self._meter.add("env_restarts")
        await asyncio.sleep(0.1 * (self._failures - 1) ** 2)
