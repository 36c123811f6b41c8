"""Tabs of both dialects, over real sockets."""

import asyncio
import contextlib
import json

import numpy as np
import pytest
from websockets import ConnectionClosed, InvalidStatus
from websockets.asyncio.client import connect

from rollcast.actors.adder import Adder
from rollcast.actors.env_loop import EnvironmentLoop
from rollcast.actors.evaluation import play as score
from rollcast.actors.policies.base import Decision, Policy
from rollcast.emulators.environments import tabs_of
from rollcast.shared.config import layers
from rollcast.shared.data.rows import End, row_dtype
from rollcast.shared.errors import UserError
from rollcast.shared.telemetry.stopwatch import Stopwatch
from tests.lab import PATIENCE, free_port

SETTINGS = {
    "observation": 2,
    "actions": {"turn": [-1, 1], "jump": "flag"},
    "agents": {"seeker": 1, "hider": 2},
    "vanish_reward": -50,
}
START = {"type": "observation", "data": {"seeker-0": [0, 0]}}
STEP = {
    "type": "step_result",
    "observations": {"seeker-0": [1, 1]},
    "rewards": {"seeker-0": 0},
    "done": False,
}


class Constant(Policy):
    def __init__(self, *action):
        self._action = action

    def act(self, slots, observations):
        return Decision(np.tile(np.float32(self._action), (len(slots), 1)))

    def reset(self, slots):
        pass


class Actor:
    def __init__(self, config, pool):
        self.address, self._pool = config.browser.address, pool
        self.adder = Adder(pool, "actor")
        policies = {"seeker": Constant(0.25, 0.75), "hider": Constant(-1, 0.5)}
        self.env_loop = EnvironmentLoop(pool, policies, self.adder, Stopwatch())

    def tab(self, query="", **options):
        return connect(self.address + query, proxy=None, **options)

    def flush(self):
        experience, own = self.adder.flush(), self._pool.spec.policies
        return experience, {name: experience.rows[name].view(row_dtype(own[name])) for name in own}


def config_of(settings):
    browser = SETTINGS | {"port": free_port()} | settings
    return layers.resolve(layers.flatten({"env": {"id": "browser"}, "browser": browser}))


def with_actor(play, **settings):
    config = config_of(settings)

    async def act(actor):
        while True:
            await actor.env_loop.step()

    async def main():
        async with (
            asyncio.timeout(PATIENCE),
            tabs_of(config, 0) as pool,
            asyncio.TaskGroup() as tasks,
        ):
            acting = tasks.create_task(act(actor := Actor(config, pool)))
            result = await play(actor)
            acting.cancel()
            return result

    return asyncio.run(main())


async def exchange(tab, reply):
    """The request that follows this reply."""
    await tab.send(reply if isinstance(reply, str) else json.dumps(reply))
    return json.loads(await tab.recv())


async def begin(tab, first=START):
    assert json.loads(await tab.recv()) == {"type": "reset", "episode": 0}
    return await exchange(tab, first)


def test_the_keyed_dialect_with_a_step_limit_and_values_beyond_any_bounds():
    async def play(actor):
        async with actor.tab() as tab:
            seen = {"seeker-0": [0, 1e6], "hider-0": [0, 0]}
            request = await begin(tab, START | {"data": seen})
            actions = {"seeker-0": [0.25, 1], "hider-0": [-1, 0]}
            assert request == {"type": "step", "actions": actions}
            step = STEP | {"observations": seen, "rewards": {"seeker-0": 2, "hider-0": 0}}
            assert await exchange(tab, step | {"done": True}) == {"type": "reset", "episode": 1}
            for reply in (START, STEP, STEP, START):
                await exchange(tab, reply)
            return actor.flush()

    experience, rows = with_actor(play, max_steps=2)
    assert rows["seeker"]["end"].tolist() == [0, End.TERMINATED, 0, 0, End.TRUNCATED, 0]
    assert rows["seeker"][1]["observation"]["observation"].tolist() == [0, 1e6]
    assert (rows["seeker"]["reward"][1], rows["hider"]["reward"][1], experience.steps) == (2, 0, 3)


@pytest.mark.parametrize(
    "agents",
    [
        [("seeker-1", None), ("hider-1", None), ("hider-2", None)],
        [(1, "seeker"), (2, "hider"), (3, "hider")],
    ],
    ids=["no roles", "numbers"],
)
def test_the_listed_dialect_in_which_a_caught_agent_vanishes(agents):
    def listing(present, is_over=False):
        seen = {"near": [1, 2], "rays": [1, 2, 3, 4]}
        own = {"observation": seen, "reward": 1, "done": False, "info": {"outcome": "win"}}
        listed = [{"id": name, "role": role} | own for name, role in present]
        return {"type": "observation", "agents": listed, "episode_done": is_over}

    async def play(actor):
        async with actor.tab() as tab:
            await tab.send(json.dumps({"type": "ready"}))
            ids = [str(name) for name, _ in agents]
            hiding = {"turn": -1, "jump": False}
            wanted = dict(zip(ids, [{"turn": 0.25, "jump": True}, hiding, hiding], strict=True))
            assert (await begin(tab, listing(agents)))["actions"] == wanted
            assert list((await exchange(tab, listing(agents[:2])))["actions"]) == ids[:2]
            await exchange(tab, listing(agents[:2], is_over=True))
            await exchange(tab, listing(agents))
            return actor.flush()

    experience, rows = with_actor(play, observation={"rays": [2, 2], "near": 2})
    ends = [
        (each.policy, each.episode_return, each.length, each.ending) for each in experience.episodes
    ]
    assert sorted(ends) == [
        ("hider", -50, 1, "terminated"),
        ("hider", 2, 2, "terminated"),
        ("seeker", 2, 2, "terminated"),
    ]
    assert rows["hider"]["observation"]["observation['rays']"][0].tolist() == [[1, 2], [3, 4]]
    assert [each.outcomes for each in experience.results] == [{"seeker": 1, "hider": 1}]


def test_a_tab_that_closes_leaves_a_truncated_episode_and_its_successor_starts_from_0():
    async def play(actor):
        for _ in range(2):
            async with actor.tab() as tab:
                await begin(tab)
                await exchange(tab, STEP)
        while len(actor.adder._episodes) < 2:
            await asyncio.sleep(0.01)
        return actor.flush()

    experience, rows = with_actor(play)
    assert [(each.length, each.ending) for each in experience.episodes] == [(1, "interrupted")] * 2
    assert (rows["seeker"]["step"].tolist(), rows["seeker"]["end"].any()) == ([0, 1, 0, 1], False)


def test_scoring_goes_on_when_a_tab_leaves_between_games():
    config = config_of({})

    async def tab(games):
        async with connect(config.browser.address, proxy=None) as socket:
            for _ in range(2 * games):
                is_reset = json.loads(await socket.recv())["type"] == "reset"
                await socket.send(json.dumps(START if is_reset else STEP | {"done": True}))

    async def main():
        async with asyncio.timeout(PATIENCE), tabs_of(config, 0) as pool:
            tabs = [asyncio.create_task(tab(games)) for games in (3, 1_000)]
            policies = {"seeker": Constant(0, 0)}
            matches = await score(pool, policies, Stopwatch(), games=100, seed=0, max_steps=9)
            tabs[1].cancel()
            return matches

    assert len(asyncio.run(main())) == 100


def seeing(value):
    return STEP | {"observations": {"seeker-0": value}}


BAD_STEPS = [
    ("{", "not JSON"),
    ("[" * 20_000, "not JSON"),
    ([], "should be an object"),
    (START, "type should be 'step_result', not 'observation'"),
    (
        seeing([1, 2, 3]),
        "observations.seeker-0 has the shape [3], and browser.observation says [2]",
    ),
    (seeing([1, None]), "observations.seeker-0 should be an array of finite numbers"),
    (seeing([1, float("nan")]), "observations.seeker-0 should be an array of finite numbers"),
    (seeing([1, 10**400]), "observations.seeker-0 should be an array of finite numbers"),
    (seeing([1, "2"]), "observations.seeker-0 should be an array of finite numbers"),
    (seeing([1, [2]]), "observations.seeker-0 has rows of different lengths"),
    (STEP | {"rewards": {"seeker-0": "1"}}, "rewards.seeker-0 should be a finite number"),
    (STEP | {"rewards": {"seeker-0": 1e300}}, "rewards.seeker-0 should be a finite number"),
    (seeing([0.5] * 20_000), "allow for, mostly in observations.seeker-0"),
    (STEP | {"done": None}, "done should be true or false"),
    (STEP | {"observations": {"ghost-1": [0, 0]}}, "'ghost-1' belongs to none of the policies"),
    (STEP | {"observations": {f"hider-{n}": [0, 0] for n in range(4)}}, "over 3 agents"),
    (STEP | {"rewards": {}}, "rewards.seeker-0 is missing"),
    (STEP | {"rewards": {"Seeker-0": 5}}, "rewards.Seeker-0 is for no agent"),
    (STEP | {"infos": {"seeker": {"lives": 2}}}, "infos.seeker is for no agent"),
    (STEP | {"infos": {"outcome": "win"}}, "infos.outcome should be an object"),
    (
        STEP | {"observations": {"seeker-1": [0, 0]}, "rewards": {"seeker-1": 0}},
        "the id 'seeker-1' has taken the place of 'seeker-0'",
    ),
    (
        STEP | {"observations": {"seeker-0": [0, 0], "seeker-1": [0, 0]}},
        "browser.agents.seeker is 1",
    ),
    (
        STEP | {"done": True, "infos": {"seeker-0": {"outcome": "victory"}}},
        "info.outcome should be",
    ),
    (STEP | {"truncated": 1}, "truncated should be true or false"),
    (STEP | {"done": True, "isTruncated": True}, "isTruncated would be ignored"),
    (STEP | {"info": {"seeker-0": {"outcome": "win"}}}, "info would be ignored"),
    ({"type": "error", "message": "no\nworld", "details": "at 3"}, "error: no world (at 3)"),
]
BAD_STARTS = [
    ({"type": "observation"}, "should have data (keyed) or agents (listed)"),
    (START | {"data": {}}, "has no agent"),
    ({"type": "observation", "agents": [{}]}, "agents[0].id should be"),
    ({"type": "observation", "agents": [{"id": "hider-1"}]}, "agents[0].observation should be"),
    ({"type": "observation", "agents": [{"id": 1}, {"id": "1"}]}, "agents[1].id is '1' once again"),
]


def listing(*agents, **fields):
    own = {"id": "a", "role": "seeker", "observation": [0, 0], "reward": 1}
    listed = [own | each for each in agents]
    return {"type": "observation", "agents": listed, "episode_done": False} | fields


@pytest.mark.parametrize(
    ("replies", "complaint"),
    [
        ([listing({"id": "b"})], "the id 'b' has taken the place of 'a'"),
        ([listing({}), listing({"id": "b"})], "the id 'b' has taken the place of 'a'"),
        ([listing({"role": "hider"})], "the role of 'a' has changed"),
        ([listing({}, {"id": "b"})], "browser.agents.seeker is 1"),
        ([listing({"Done": True})], "agents[0].Done would be ignored"),
        ([listing({"outcome": "win"})], "agents[0].outcome would be ignored"),
        ([listing({"info": "win"})], "agents[0].info should be an object"),
        ([listing({}, done=True)], "done would be ignored"),
    ],
)
def test_a_slip_in_the_listed_dialect_is_named(replies, complaint):
    async def play(actor):
        async with actor.tab() as tab:
            await begin(tab, listing({}))
            return [await exchange(tab, reply) for reply in replies][-1]

    assert complaint in with_actor(play)["message"]


@pytest.mark.parametrize(
    ("last", "end"),
    [
        (STEP | {"truncated": True}, End.TRUNCATED),
        (STEP | {"done": True, "truncated": True, "frame": 7}, End.TRUNCATED),
        (STEP | {"done": True, "truncated": False}, End.TERMINATED),
        (STEP | {"done": True, "truncated": True, "terminated": True}, End.TERMINATED),
        (listing({"done": True}, episode_done=True, truncated=True), End.TRUNCATED),
        (listing({"truncated": True}, episode_done=True), End.TRUNCATED),
        (listing({"done": True, "truncated": False}, truncated=True), End.TERMINATED),
    ],
)
def test_a_games_own_time_limit_is_a_truncation(last, end):
    async def play(actor):
        first = listing({}) if "agents" in last else START
        async with actor.tab() as tab:
            await begin(tab, first)
            assert (await exchange(tab, last))["type"] == "reset"
            await exchange(tab, first)
            return actor.flush()

    assert with_actor(play)[1]["seeker"]["end"].tolist() == [0, end, 0]


def test_an_id_that_keeps_changing_is_refused_even_if_each_is_rewarded():
    async def play(actor):
        async with actor.tab() as tab:
            request = await begin(tab)
            for step in range(1, 6):
                seen, rewards = {f"seeker-{step}": [0, 0]}, dict.fromkeys(request["actions"], 1)
                request = await exchange(tab, STEP | {"observations": seen, "rewards": rewards})
            return request["message"]

    assert "the id 'seeker-5' has taken the place of 'seeker-4'" in with_actor(play)


def test_an_agent_may_end_as_another_takes_its_place():
    async def play(actor):
        async with actor.tab() as tab:
            await begin(tab, listing({}))
            return await exchange(tab, listing({"done": True}, {"id": "b"}))

    assert list(with_actor(play)["actions"]) == ["b"]


@pytest.mark.parametrize("is_late", [False, True])
def test_a_tab_that_replies_twice_to_a_step_is_dismissed(is_late):
    async def play(actor):
        async with actor.tab() as tab:
            await begin(tab)
            await tab.send(json.dumps(STEP))
            if is_late:  # after the next request, which it then answers too
                await tab.recv()
                await tab.send(json.dumps(STEP))
            await tab.send(json.dumps(STEP))
            while (request := json.loads(await tab.recv()))["type"] == "step":
                await asyncio.sleep(0.003)
                with contextlib.suppress(ConnectionClosed):
                    await tab.send(json.dumps(STEP))
            return request

    assert "a second reply, of type 'step_result'" in with_actor(play)["message"]


def test_a_bad_reply_is_named_to_its_tab_and_in_the_log_and_costs_no_other(caplog):
    async def play(actor):
        async with actor.tab() as good:
            await begin(good)
            for replies, is_first in ((BAD_STEPS, False), (BAD_STARTS, True)):
                for reply, complaint in replies:
                    async with actor.tab() as bad:
                        await (bad.recv() if is_first else begin(bad))
                        error = await exchange(bad, reply)
                        assert error["type"] == "error"
                        assert complaint in error["message"]
                        assert complaint in caplog.text
                        await bad.wait_closed()
                    await exchange(good, STEP)
            async with actor.tab() as huge:
                await begin(huge)
                huge.transport.write(b"\x81\xff" + (5_000_000).to_bytes(8) + b"mask")  # its header
                with pytest.raises(ConnectionClosed, match="1009"):
                    await huge.recv()
            await exchange(good, STEP)
            while "is dismissed: its reply is over the 65728 bytes" not in caplog.text:
                await asyncio.sleep(0.01)
            return actor.flush()

    experience, _ = with_actor(play, step_timeout=PATIENCE)
    assert (experience.steps, experience.dropped) == (len(BAD_STEPS + BAD_STARTS) + 1, 0)


@pytest.mark.parametrize("kind", ["reset", "step"])
def test_a_late_tab_is_dismissed(kind):
    async def play(actor):
        async with actor.tab() as tab:
            await (tab.recv() if kind == "reset" else begin(tab))
            return json.loads(await tab.recv())["message"]

    message = with_actor(play, **{f"{kind}_timeout": 0.1})
    assert message == f"no reply to {kind} in 0.1 s (browser.{kind}_timeout)"


def test_only_local_or_listed_pages_with_the_token_may_connect_and_only_so_many():
    async def is_admitted(actor, origin, query="/?token=secret"):
        with contextlib.suppress(InvalidStatus):
            async with actor.tab(query, origin=origin) as tab:
                return "reset" in await tab.recv()
        return False

    async def play(actor):
        for origin in (None, "http://localhost:3000", "http://[::1]", "https://my.game"):
            assert await is_admitted(actor, origin), origin
        for origin in ("null", "https://other.game", "http://localhost.my.game", "http://["):
            assert not await is_admitted(actor, origin), origin
        for query in ("", "/?token=secre", "/?token=%C3%A9"):
            assert not await is_admitted(actor, None, query)
        async with contextlib.AsyncExitStack() as stack:
            tabs = [await stack.enter_async_context(actor.tab("/?token=secret")) for _ in range(4)]
            assert "3 tabs are connected already" in await tabs[-1].recv()
        with pytest.raises(UserError, match="Cannot listen for tabs"):
            async with tabs_of(actor._pool._config, 0):
                pass

    with_actor(play, origins="https://My.Game/", token="secret", tabs=3)
