"""A game whose actions mix choices with ranges, and whose observation has an action mask."""

import asyncio
import json

import numpy as np
from websockets.asyncio.client import connect

from rollcast.actors.env_loop import EnvironmentLoop, Observer
from rollcast.actors.policies.base import UniformPolicy
from rollcast.emulators.environments import tabs_of
from rollcast.shared.telemetry.stopwatch import Stopwatch
from tests.emulators.browser.test_bridge import config_of

CONFIG = {
    "observation": {"own": 2, "action_mask": 5},
    "actions": {"weapon": 3, "turn": [-2, 2], "fire": "flag"},
    "agents": {"default": 1},
}


class Nobody(Observer):
    pass


def test_a_tab_gets_legal_fields_in_its_own_order_and_is_dismissed_for_an_empty_mask():
    config = config_of(CONFIG)

    async def act(pool):
        policy = UniformPolicy(pool.spec.policies["default"], np.random.default_rng(0))
        env_loop = EnvironmentLoop(pool, {"default": policy}, Nobody(), Stopwatch())
        while True:
            await env_loop.step()

    async def answer(tab, mask):
        agent = {"id": "me", "observation": {"own": [0, 0], "action_mask": mask}, "reward": 0}
        await tab.send(
            json.dumps({"type": "observation", "agents": [agent], "episode_done": False})
        )
        return json.loads(await tab.recv())

    async def main():
        async with tabs_of(config, 0) as pool, connect(config.browser.address, proxy=None) as tab:
            acting = asyncio.create_task(act(pool))
            await tab.recv()
            actions = [(await answer(tab, [1, 0, 1, 0, 1]))["actions"]["me"] for _ in range(30)]
            assert "all zero" in (await answer(tab, [0, 0, 0, 1, 1]))["message"]
            acting.cancel()
        return actions

    actions = asyncio.run(main())
    assert list(actions[0]) == ["weapon", "turn", "fire"]
    assert {(each["weapon"], each["fire"]) for each in actions} == {(0, True), (2, True)}
    assert 1 < max(abs(each["turn"]) for each in actions) <= 2
