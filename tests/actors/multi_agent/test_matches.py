"""Games of several agents, from the environment to the rows and results that an actor pushes."""

import asyncio
from collections import Counter

import numpy as np
import pytest

from rollcast.actors.adder import Adder
from rollcast.actors.env_loop import EnvironmentLoop
from rollcast.actors.multi_agent.opponents import Opponents
from rollcast.actors.policies.base import UniformPolicy
from rollcast.emulators.adapters.policy_mapping import prefix_of
from rollcast.emulators.opening import open_batch
from rollcast.emulators.simulator.pool import SimulatorPool
from rollcast.shared.config import layers
from rollcast.shared.data.rows import End, row_dtype
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.league import StageWeights
from rollcast.shared.telemetry.meter import Meter
from rollcast.shared.telemetry.stopwatch import Stopwatch
from tests.lab import ENVS, GAMES


def config_of(env, **table):
    env = env if ":" in env else f"{GAMES}:{env}"
    return layers.resolve(layers.flatten({"env": {"id": env}} | table))


def collect(config, polls, count=1, shares=(1,)):
    async def main():
        pool, random = SimulatorPool(config, count, 0, Meter()), np.random.default_rng(0)
        try:
            await pool.open()
            pool.set_stage_weights(StageWeights(shares=shares))
            own = pool.spec.policies
            policies = {name: UniformPolicy(own[name], random) for name in own}
            adder = Adder(pool, "actor", stages=config.curriculum.names)
            opponent_fn = Opponents(
                [[each] for each in config.opponents_by_stage], pool.spec, policies, random
            ).for_stage
            env_loop = EnvironmentLoop(pool, policies, adder, Stopwatch(), opponent_fn)
            for _ in range(polls):
                await env_loop.step()
        finally:
            await pool.close()
        experience = adder.flush()
        return experience, {name: experience.rows[name].view(row_dtype(own[name])) for name in own}

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("agent", "prefix"),
    [
        ("hider-0", "hider"),
        ("hider_12", "hider"),
        ("red_tank_1", "red_tank"),
        ("robot", "robot"),
        ("a.b 3", "a_b"),
        (7, "default"),
    ],
)
def test_an_agents_policy_is_named_for_its_prefix(agent, prefix):
    assert prefix_of(agent) == prefix


def test_agents_that_die_vanish_or_join_each_get_exactly_one_last_step():
    config = config_of("Comings", policies={"all": {"agents": ["*"]}})
    experience, rows = collect(config, polls=7, count=2)
    streams = [rows["all"][rows["all"]["stream"] == each] for each in set(rows["all"]["stream"])]
    whole = Counter(
        (
            int(own["observation"]["observation"][0, 0]),
            tuple(own["observation"]["observation"][:, 1].tolist()),
            End(own["end"][-1]),
            own["reward"].sum(),
        )
        for own in streams
        if len(own) > 1 and not own["end"][:-1].any()
    )
    assert whole == {
        (0, (0, 1, 2, 3, 4, 5, 6), End.TRUNCATED, 6): 2,
        (1, (0, 1, 2), End.TERMINATED, 2): 2,
        (2, (0, 1, 2, 2), End.TERMINATED, 2): 2,
        (3, (0, 1, 2, 3, 4), End.TERMINATED, 4): 2,
        (4, (3, 4, 5, 6), End.TRUNCATED, 3): 2,
    }
    assert (experience.steps, len(experience.episodes)) == (12, 10)


def test_a_stage_sets_the_arguments_and_the_opponents_whose_steps_are_not_kept():
    stages = [
        {"name": "never", "policy": "left", "kwargs": {"handicap": 5}},
        {"name": "lost", "kwargs": {"handicap": 0.5}, "opponents": {"right": f"{GAMES}:exact"}},
        {"name": "won", "kwargs": {"handicap": -9}},
    ]
    config = config_of("Duel", curriculum={"stages": stages}, algo={"global_state": True})
    experience, rows = collect(config, polls=101, count=2, shares=[0, 0.75, 0.25])
    results = Counter((each.stage, *each.outcomes.items()) for each in experience.results)
    lost, won = results["lost", ("left", -1)], results["won", ("left", 1), ("right", -1)]
    assert lost + won == experience.steps == 200
    assert 130 < lost < 170
    assert np.count_nonzero(rows["right"]["step"]) == won
    firsts = rows["left"][rows["left"]["step"] == 0]["observation"]
    assert set(firsts["observation"][:, 1]) == {0.5, -9}
    assert (firsts["state"][:, 0] == firsts["observation"][:, 0]).all()


@pytest.mark.xdist_group("worlds")
def test_a_world_from_a_users_own_factory_keeps_its_settings(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pettingzoo\n"
        "def make(): return pettingzoo.make('parallel', 'rollcast/tanks-v0', red=1)"
    )
    assert open_batch(config_of(f"{tmp_path}/mine.py:make"), 1).agents_per_env == 3


def test_a_gymnasium_environment_has_stages_and_outcomes_too():
    stages = [{"name": "low", "kwargs": {"height": -2}}, {"name": "high", "kwargs": {"height": 2}}]
    experience, _ = collect(config_of("Hurdle", curriculum={"stages": stages}), 30, shares=[1, 1])
    assert {(each.stage, each.is_won) for each in experience.results} == {
        ("low", True),
        ("high", False),
    }


@pytest.mark.parametrize(
    ("env", "table", "message"),
    [
        ("Mismatched", {}, "player_1 cannot share the policy player: the action space has kind"),
        ("Duel", {"policies": {"rihgt": {"player": "random"}}}, "rihgt, which has no agent"),
        ("Duel", {"policies": {"right": {"player": "lfet@past"}}}, "played by lfet"),
        (
            "Duel",
            {"policies": {"all": {"agents": ["*"], "player": "random"}}},
            "nothing would learn",
        ),
        (
            "Mismatched",
            {"policies": {"other": {"agents": ["player_1"], "player": "player"}}},
            "The policy player cannot play other",
        ),
        (
            "Duel",
            {"curriculum": {"stages": [{"name": "a"}, {"name": "b"}]}},
            "count: left or right",
        ),
        ("Comings", {"algo": {"global_state": True}}, "needs a PettingZoo environment with state"),
        (f"{ENVS}:counters", {"curriculum": {"stages": [{"name": "a"}]}}, "a vector environment"),
    ],
)
def test_a_game_that_cannot_be_trained_as_asked_is_refused_with_the_fix(env, table, message):
    with pytest.raises(UserError, match=message):
        open_batch(config_of(env, **table), 1)


@pytest.mark.parametrize(
    "env", ["mpe2:mpe/simple_speaker_listener-v4", "mpe2.simple_speaker_listener_v4:parallel_env"]
)
def test_agents_with_spaces_of_their_own_get_policies_of_their_own(env):
    policies = open_batch(config_of(env), 1).spec.policies
    assert {name: own.action.choices for name, own in policies.items()} == {
        "speaker": (3,),
        "listener": (5,),
    }
