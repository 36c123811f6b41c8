import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rollcast import baselines
from rollcast.actors.policies.scripted import scripted
from rollcast.emulators.adapters import gym_spaces
from rollcast.emulators.worlds import point_mass
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.errors import UserError

ID = "rollcast/PointMass-v0"


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
def test_it_passes_gymnasiums_own_checks():
    check_env(gymnasium.make(ID, render_mode="rgb_array").unwrapped)


def test_a_step_worked_out_by_hand():
    states, rewards, is_there = point_mass.advance(
        np.array([[1.0, 0], [0, 2], [0, 0.55]]), np.array([[0], [9], [-5]])
    )
    assert states == pytest.approx(np.array([[1, 0], [0.225, 2.5], [0.03, 0.05]]))
    assert rewards[0] == -1
    assert rewards[1] == pytest.approx(-2.279 - 0.25, abs=1e-3)
    assert is_there.tolist() == [False, False, True]


def test_the_vector_plays_as_the_single_one_does_up_to_the_time_limit():
    one, many = gymnasium.make(ID), gymnasium.make_vec(ID, 1, "vector_entry_point")
    assert (one.reset(seed=3)[0] == many.reset(seed=3)[0]).all()
    for _ in range(200):
        alone, among = one.step(np.ones(1, "f")), many.step(np.ones((1, 1), "f"))
        assert all(np.all(a == b[0]) for a, b in zip(alone[:4], among[:4], strict=True))
    assert alone[2:] == (False, True, {"is_success": False})
    assert abs(many.step(np.ones((1, 1), "f"))[0]).max() <= 2


def controller(name, env):
    spec = gym_spaces.describe(env.single_observation_space, env.single_action_space)
    policy = scripted(f"rollcast.baselines:{name}", spec, np.random.default_rng(), "calf.nominal")
    slots, codec = np.arange(env.num_envs), ObservationCodec(spec.observation)
    return lambda states: policy.act(slots, codec.flatten(states, env.num_envs)).actions


def test_the_pd_needs_under_seven_seconds():
    env = gymnasium.make_vec(ID, 500, "vector_entry_point")
    act, (states, _), arrived = controller("PointMassPD", env), env.reset(seed=0), False
    for _ in range(69):
        states, _, is_there, _, _ = env.step(act(states))
        arrived |= is_there
    assert arrived.all()


def test_the_swing_up_ends_upright():
    env = gymnasium.make_vec("Pendulum-v1", 30, "sync")
    act, (states, _) = controller("PendulumSwingUp", env), env.reset(seed=0)
    assert not any(map(baselines.pendulum_is_upright, states))
    for _ in range(199):
        states = env.step(act(states))[0]
    assert all(map(baselines.pendulum_is_upright, states))


def test_a_controller_refuses_another_environment():
    with pytest.raises(UserError, match="PointMassPD controls only"):
        controller("PointMassPD", gymnasium.make_vec("Pendulum-v1", 1, "sync"))
