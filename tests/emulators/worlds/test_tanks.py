import math

import numpy as np
import pytest

from rollcast.emulators.worlds.tanks import layout, rules
from rollcast.emulators.worlds.tanks.env import Tanks

pytestmark = pytest.mark.xdist_group("worlds")

IDLE, SHOOT = np.array([-1, 0, 0, 0]), np.array([1, 0, 0, 0])
MAX_AGENTS = {"blue-0": 0, "blue-1": 1, "red-0": 4, "red-1": 5}


def battle(**places):
    """Each tank is at (x, y), and has its hull and turret along x."""
    sizes = {team: sum(name.startswith(team) for name in places) for team in ("blue", "red")}
    env = Tanks(arena=1000, **sizes, aim_shaping=0)
    env.reset(seed=0)
    for name, (x, y) in places.items():
        tank = env.world.tanks[0, MAX_AGENTS[name.replace("_", "-")]]
        tank["x"], tank["y"], tank["heading"], tank["turret"], tank["radius"] = x, y, 0, 0, 24
    return env


def play(env, steps, **actions):
    """The last of what each agent was told, and its return."""
    last, returns = {}, dict.fromkeys(env.agents, 0)
    for _ in range(steps):
        told = env.step({a: actions.get(a.replace("-", "_"), IDLE) for a in env.agents})
        for agent in told[0]:
            last[agent] = [each[agent] for each in told]
            returns[agent] += told[1][agent]
    return last, returns


def test_four_hits_kill_and_the_last_kill_wins():
    env = battle(blue_0=(100, 500), red_0=(400, 500), red_1=(600, 500))
    last, returns = play(env, 80, blue_0=SHOOT)
    assert returns == {"blue-0": 8 + 2 + 2, "red-0": -2 - 1, "red-1": -2 - 1 - 2}
    assert all(terminated for _, _, terminated, *_ in last.values())
    assert [own[4].get("outcome") for own in last.values()] == [1, None, -1]
    assert (last["blue-0"][4]["hits"], last["blue-0"][4]["kills"]) == (8, 2)


def test_an_ally_stops_a_bullet_unhurt_and_two_minutes_make_a_draw():
    env = battle(blue_0=(100, 500), blue_1=(300, 500), red_0=(600, 500))
    last, returns = play(env, 1_250, blue_0=SHOOT)
    assert set(returns.values()) == {0}
    for _, _, terminated, truncated, info in last.values():
        assert (terminated, truncated, info["outcome"]) == (False, True, 0)
        assert info["survival_seconds"] == pytest.approx(120)


def test_tanks_push_each_other_and_stay_in_the_arena():
    env = battle(blue_0=(800, 500), red_0=(900, 500))
    play(env, 50, blue_0=np.array([-1, 1, 0, 0]))
    blue, red = env.world.tanks["x"][0, [0, 4]]
    assert red == 1000 - 24
    assert red - blue == pytest.approx(48, abs=3)


def test_an_enemy_to_the_right_is_seen_there_and_a_positive_aim_turns_to_it():
    env = battle(blue_0=(500, 500), red_0=(500, 900))
    seen = play(env, 1)[0]["blue-0"][0]
    assert (seen["enemies_mask"].tolist(), seen["allies_mask"].any()) == ([1, 0, 0, 0], False)
    wanted = [layout.X, layout.Y, layout.DISTANCE, layout.BEARING_SIN, layout.BEARING_COS]
    assert seen["enemies"][0, wanted] == pytest.approx([0, 1, 1, 1, 0], abs=1e-6)
    rate = math.pi / 2 / (6 * rules.DECISION * rules.TURRET_TURN)
    seen = play(env, 6, blue_0=np.array([-1, 0, 0, rate]))[0]["blue-0"][0]
    assert seen["enemies"][0, layout.BEARING_COS] == pytest.approx(1)
    seen = play(env, 1, blue_0=SHOOT)[0]["red-0"][0]
    assert seen["bullets_mask"].sum() == 1
    assert seen["bullets"][0, 2:] == pytest.approx([0, 1], abs=1e-4)


def test_only_the_nearest_bullets_are_seen():
    env = battle(blue_0=(100, 100), red_0=(900, 900), red_1=(900, 700))
    bullets = env.world.bullets[0, 4:6]
    bullets["is_flying"], bullets["y"] = 1, 100
    bullets["x"] = 100 + 40 * np.random.default_rng(0).permutation(10).reshape(2, 5) + 40
    seen = play(env, 1)[0]["blue-0"][0]
    assert sorted(seen["bullets"][:, 0]) == pytest.approx(np.arange(1, 9) / 10)


@pytest.mark.parametrize(("progress", "share"), [(0, 1), (0.25, 0.5), (0.5, 0), (1, 0)])
def test_the_shaping_for_aim_fades_over_the_first_half_of_training(progress, share):
    world = battle(blue_0=(500, 500), red_0=(100, 500)).world
    world.battles["shaping"] = 1
    world.step(np.zeros((1, rules.MAX_AGENTS, 4), np.float32), progress)
    assert world.rewards[0, [0, 4]] == pytest.approx([share * rules.FOR_BAD_AIM, 0])


@pytest.mark.parametrize(("bot", "stage"), [("Easy", "static"), ("Hard", "medium")])
def test_a_bot_beats_the_one_below(lab, bot, stage):
    player = f"--play=blue=rollcast.baselines:{bot}Tank"
    score = lab.json("eval", "tanks", player, f"--stage={stage}", "--episodes=32", "--json")
    assert score["policies"]["blue"]["win_rate"] >= 0.7
