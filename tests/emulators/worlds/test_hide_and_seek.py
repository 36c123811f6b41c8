import numpy as np
import pytest

from rollcast.emulators.worlds.hide_and_seek import physics, rules
from rollcast.emulators.worlds.hide_and_seek.env import HideAndSeek, HideAndSeekWorld, Settings
from rollcast.emulators.worlds.hide_and_seek.rules import FORWARD, JUMP, STRAFE, TURN

pytestmark = pytest.mark.xdist_group("worlds")

FAR = (2.5, 2.5)


def flat_game(seeker, *hiders, steps=rules.COUNTDOWN_STEPS):
    """Each is at (x, z), facing along x."""
    env = HideAndSeek()
    env.reset(seed=0)
    env.world.heights[:], env.world.steps[:] = 1, steps
    bodies = env.world.bodies[0]
    bodies["x"], bodies["z"] = np.transpose([seeker, *hiders])
    bodies["y"], bodies["yaw"] = 1, 0
    return env


def play(env, steps, *pressed):
    """All hold those controls. Gives the last that each was told, and its return."""
    action = np.isin(np.arange(rules.ACTIONS), pressed).astype(np.float32)
    last, returns = {}, dict.fromkeys(env.agents, 0)
    for _ in range(steps):
        told = env.step(dict.fromkeys(env.agents, action))
        for agent in told[0]:
            last[agent] = [each[agent] for each in told]
            returns[agent] += told[1][agent]
    return last, returns


def parts(env):
    seen = play(env, 1)[0]["seeker-0"][0]
    rays, others = seen[rules.VISION : rules.OTHERS], seen[rules.OTHERS : rules.GAME]
    return rays.reshape(64, 2), others.reshape(3, 6)


def test_vision_is_not_mirrored_against_strafing_turning_or_the_picture():
    env = flat_game((10.5, 10.5), (16.5, 14.5), FAR)
    rays, others = parts(env)
    [on_the_hider] = np.nonzero(np.isclose(rays[:, 1], 2 / 3))
    angle = np.degrees(np.arctan2(4, 6))
    assert on_the_hider.mean() == pytest.approx(31.5 + 63 * angle / 108, abs=1)
    assert rays[on_the_hider, 0] * 32 == pytest.approx(np.hypot(4, 6) - 0.2, abs=0.2)
    assert others[0] == pytest.approx([6 / 8, 4 / 8, 0, np.hypot(4, 6) / 32, 1, -1])
    assert others[1].tolist() == [0, 0, 0, 0, 0, -1]  # behind it
    # Facing to the right of the picture, a right hand points down it.
    assert env.render()[round(14.5 * 15), round(16.5 * 15) - 2].tolist() == [0x58, 0xB8, 0xFF]
    play(env, 1, STRAFE)
    assert env.world.bodies["z"][0, 0] > 10.5
    before = parts(env)[1][0, 1]
    play(env, 1, TURN)
    assert 0 < parts(env)[1][0, 1] < before


def test_a_wall_hides_and_stops_rays():
    env = flat_game((10.5, 10.5), (12.4, 10.5), FAR)
    env.world.heights[0, 11, 8:13] = 4
    rays, others = parts(env)
    assert rays[32] == pytest.approx([0.5 / 32, 1 / 3], abs=1e-4)
    assert not others[0, :5].any()
    assert play(env, 20)[1]["hider-0"] == pytest.approx(20 * 0.199)


def test_the_seeker_is_frozen_for_the_first_second_of_twelve_steps():
    env = flat_game((5.5, 5.5), (5.5, 15.5), (5.5, 25.5), steps=24)
    play(env, 24, FORWARD)
    assert env.world.bodies["x"][0] - 5.5 == pytest.approx([6.5, 8.6, 8.6])


def test_a_body_jumps_one_block_but_not_two_and_slides_along_a_wall():
    env = flat_game((5.5, 5.5), (5.5, 15.5), (5.5, 25.5))
    env.world.heights[0, 7:, :10], env.world.heights[0, 7:, 10:] = 2, 3
    play(env, 12, FORWARD, JUMP)
    assert (env.world.bodies["x"][0] > 7).tolist() == [True, False, False]
    play(env, 12, FORWARD, STRAFE)
    assert env.world.bodies["z"][0, 1] == pytest.approx(15.5 + 4.3 / np.sqrt(2))


def test_a_catch_takes_half_a_second_and_the_others_go_on():
    env = flat_game((10.5, 10.5), (12, 10.5), FAR)
    play(env, 5)
    assert len(env.agents) == 3
    last, returns = play(env, 1)
    assert env.agents == ["seeker-0", "hider-1"]
    assert returns["hider-0"] == pytest.approx(-50.201)
    assert returns["seeker-0"] == pytest.approx(-0.001 + 0.01 + 0.005 * 30.5 / 32)
    last, returns = play(env, 198)
    assert not env.agents
    a_step = 0.199 + 0.01 * (np.hypot(8, 8) - 2) / 30  # it sees the seeker's back
    assert returns == pytest.approx({"seeker-0": 50 - 0.198, "hider-1": 50 + 198 * a_step})
    assert [own[4]["outcome"] for own in last.values()] == [-1, 1]


@pytest.mark.parametrize(
    ("hiders", "bonus", "steps"), [([(12, 10), (12, 11)], 100, 42), ([FAR, FAR], -10, 240)]
)
def test_the_seeker_is_paid_for_all_or_fined_for_none_and_cannot_catch_early(hiders, bonus, steps):
    env = flat_game((10.5, 10.5), *hiders, steps=0)
    last, _ = play(env, steps)
    assert last["seeker-0"][1:3] == [pytest.approx(bonus, abs=0.03), True]


def test_no_body_is_ever_inside_a_block():
    world, random = HideAndSeekWorld(40), np.random.default_rng(0)
    for game in range(40):
        world.begin(game, Settings(walls=40), random)
    for _ in range(60):
        for heights, bodies in zip(world.heights, world.bodies, strict=True):
            assert all(b["y"] >= physics.floor_at(heights, b["x"], b["z"]) for b in bodies)
        actions = random.uniform(-1, 2, (40, 3, 7)).clip(-1, 1).astype(np.float32)
        for _ in range(4):
            world.step(actions, 0)
    assert np.isfinite(world.observations).all()
