"""A shielded run: the critic as a surface, and a swarm that moves on it under the shield."""

import contextlib
import itertools
import time
from collections.abc import AsyncIterator, Callable

import numpy as np

from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.records import Array
from rollcast.view.critic.axes import axes_of
from rollcast.view.critic.scenery import Scenery
from rollcast.view.critic.shield_panel import ShieldPanel
from rollcast.view.critic.surface import Surface, ValueFunction
from rollcast.view.critic.swarm import Swarm
from rollcast.view.critic.trails import Trails
from rollcast.view.following import Follower
from rollcast.view.live_rollout import LiveRollout, pool_for
from rollcast.view.page import FrameRate, Page

FRAMES_PER_SECOND = 60

_FRAMES_PER_STEP = 6
_FRAMES_PER_CHART = 12
_SURVEY_STEPS, _SURVEY_SECONDS = 100, 2.0


class Landscape:
    def __init__(self, page: Page, follower: Follower, config: Config, preset: str) -> None:
        self._page, self._follower, self._config = page, follower, config
        self._panel, self._scenery = ShieldPanel(page, preset), Scenery(page)
        self._rest: Array | None = None  # where the surface has the dimensions that it leaves out
        self._drawn: object = None  # all that the surface depends on

    async def show(self, policy: str, ready: Callable[[], None]) -> None:
        async with self._swarm(policy, self._panel.preset.agents) as (live_rollout, swarm):
            sample = await self._survey(live_rollout, swarm)
            self._panel.offer(axes_of(swarm.spec, sample))
            self._rest = sample[-1:]
        ready()
        while True:  # another number of agents is another pool
            count = self._panel.preset.agents
            async with self._swarm(policy, count) as (live_rollout, swarm):
                await self._animate(live_rollout, swarm, policy, count)

    @contextlib.asynccontextmanager
    async def _swarm(self, policy: str, count: int) -> AsyncIterator[tuple[LiveRollout, Swarm]]:
        async with pool_for(self._config, count) as pool:
            swarm = Swarm(pool, policy)
            yield LiveRollout(pool, self._config, swarm), swarm

    async def _survey(self, live_rollout: LiveRollout, swarm: Swarm) -> Array:
        """Some states that the swarm goes through, the later ones last."""
        sample: list[Array] = []
        for step in itertools.count():
            await self._step(live_rollout, swarm)
            if not step:  # which has loaded torch
                give_up = time.monotonic() + _SURVEY_SECONDS
            if swarm.has_moved.any():
                sample += [swarm.before[swarm.has_moved], swarm.after[swarm.has_moved]]
            if sample and (step >= _SURVEY_STEPS or time.monotonic() > give_up):
                break
        return np.concatenate(sample)

    async def _animate(
        self, live_rollout: LiveRollout, swarm: Swarm, policy: str, count: int
    ) -> None:
        panel, frame_rate, laid_out, moved = self._panel, FrameRate(self._page), None, 0
        for frame in itertools.count():
            preset, axes = panel.preset, panel.axes
            if preset.agents != count:
                return
            if laid_out != (layout := (preset.trail, [axis.name for axis in axes])):
                trails, laid_out = Trails(axes, len(swarm.modes), preset.trail), layout
                trails.extend(swarm, moved / _FRAMES_PER_STEP, is_step_new=True)  # if it is paused
                for axis in axes if swarm.has_moved.any() else ():
                    axis.cover(swarm.after[swarm.has_moved])
            if not panel.is_paused.value or not swarm.has_moved.any():  # or nobody would be shown
                moved = moved % _FRAMES_PER_STEP + 1
                if moved == 1:
                    await self._step(live_rollout, swarm)
                trails.extend(swarm, moved / _FRAMES_PER_STEP, is_step_new=moved == 1)
            with self._page.frame():
                self._refresh_surface(self._follower.artefacts.get(policy))
                self._scenery.draw(trails, panel.shows_surface.value, panel.shows_grid.value)
                if frame % _FRAMES_PER_CHART == 0:
                    panel.show(swarm)
            await frame_rate.next_frame(FRAMES_PER_SECOND)

    async def _step(self, live_rollout: LiveRollout, swarm: Swarm) -> None:
        swarm.has_moved[:] = False
        await live_rollout.step(self._follower.artefacts)
        for axis in self._panel.axes if swarm.has_moved.any() else ():
            axis.cover(swarm.after[swarm.has_moved])

    def _refresh_surface(self, artefact: Artefact | None) -> None:
        axes, size = self._panel.axes, self._panel.preset.grid
        wanted = (artefact and artefact.version, size, [dict(vars(axis)) for axis in axes])
        if wanted == self._drawn:
            return
        self._drawn, values = wanted, None
        if artefact and artefact.critic and self._rest is not None:
            values = ValueFunction(artefact).over(axes, self._rest, size)
        flat = np.zeros((size, size))
        self._scenery.lay(Surface(flat if values is None else values), axes, values is not None)
