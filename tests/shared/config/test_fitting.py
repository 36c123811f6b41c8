"""The algorithm and the sizes that a task gets when the user names none."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary

from rollcast.broker.replay.sizing import batch_bytes
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.config.defaults.fitting import algorithm_for, defaults_for, refitted
from rollcast.shared.config.layers import beneath, resolve
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.codec import MAX_FRAME_BYTES

PUSH, CHOOSE = Box(-1, 1), Discrete(2)
FEW, MANY, SCREEN = Box(-1, 1, (3,)), Box(-1, 1, (17,)), Box(0, 255, (84, 84), np.uint8)


def spec_of(*actions, seen=FEW):
    return Spec(policies={f"p{n}": describe(seen, each) for n, each in enumerate(actions)})


def fitted(spec, given=(), has_gpu=False):
    given = dict(given)
    given["algo.name"] = algorithm_for(spec, resolve(given), given)
    return resolve(defaults_for(spec, given, has_gpu=has_gpu), given)


@pytest.mark.parametrize(
    ("actions", "given", "name"),
    [
        ([PUSH], {}, "flashsac"),
        ([CHOOSE], {}, "dqn"),
        ([MultiBinary(2)], {}, "ppo"),
        ([PUSH, CHOOSE], {}, "sac"),
        ([PUSH], {"algo.gamma": 0.9, "algo.tau": 0.1}, "flashsac"),
        ([PUSH], {"algo.temperature": 0.2}, "sac"),
        ([CHOOSE], {"algo.target_entropy": 0.2}, "sac"),
        ([PUSH], {"policies.p0.algo.temperature": 0.2}, "sac"),
        ([PUSH], {"algo.temperature": 0.2, "algo.noise_hold": 2}, "flashsac"),
        ([PUSH], {"algo.reward_scale": 1}, "sac"),
        ([CHOOSE], {"algo.global_state": True}, "sac"),
        ([CHOOSE], {f"policies.{n}.algo.global_state": n == "a" for n in "ab"}, "sac"),
        ([CHOOSE], {"algo.batch_size": 1}, "dqn"),
        ([PUSH], {"algo.target_noise": 0.1}, "td3"),
        ([CHOOSE], {"algo.epochs": 2}, "ppo"),
    ],
)
def test_the_algorithm_follows_from_the_actions_and_the_keys(actions, given, name):
    assert fitted(spec_of(*actions), given).algo.name == name


def test_flashsac_refuses_a_reward_scale_that_its_atoms_could_not_hold():
    with pytest.raises(UserError, match="fixed range"):
        resolve({"algo.name": "flashsac", "algo.reward_scale": 1})


def test_sizes_grow_with_the_spaces_the_steps_and_the_device():
    small, large = (fitted(spec_of(PUSH, seen=seen)).algo for seen in (FEW, MANY))
    on_gpu = fitted(spec_of(PUSH, seen=MANY), {"steps": 10**6}, has_gpu=True).algo
    assert small.hidden < large.hidden < on_gpu.hidden
    assert large.warmup_steps < on_gpu.warmup_steps
    long = fitted(spec_of(PUSH, seen=MANY), {"steps": 10**6})
    assert large.hidden < long.algo.hidden
    assert (long.algo.critic_lr, large.critic_lr, long.eval.interval) == (3e-4, 1e-3, 50_000)
    cpu, gpu = (fitted(spec_of(CHOOSE, seen=SCREEN), has_gpu=each) for each in (False, True))
    assert (cpu.algo.cnn, gpu.algo.cnn) == ("nature", "impala")
    assert cpu.replay.capacity * 84 * 84 < 5e9


@pytest.mark.parametrize(
    ("steps", "lr", "tau"), [(20_000, 5e-4, 0.02), (200_000, 2.5e-4, 0.01), (500_000, 1e-4, 0.005)]
)
def test_a_shorter_run_from_a_screen_learns_at_higher_rates(steps, lr, tau):
    algo = fitted(spec_of(CHOOSE, seen=SCREEN), {"steps": steps}).algo
    assert (algo.critic_lr, algo.tau) == (lr, tau)


@pytest.mark.parametrize("action", [PUSH, CHOOSE], ids=str)
def test_a_batch_of_large_screens_fits_in_a_message(action):
    spec = spec_of(action, seen=Box(0, 255, (480, 640, 3), np.uint8))
    assert batch_bytes(fitted(spec, has_gpu=True), spec.policies["p0"]) < MAX_FRAME_BYTES


def test_another_algorithm_takes_over_a_clone_without_dqns_defaults():
    clone = fitted(spec_of(CHOOSE), {"replay.beta": 0.7})
    for name in ("ppo", "sac"):
        config = resolve(beneath(clone, {"algo.name": name}), {"algo.name": name})
        assert (config.replay.prioritized, config.replay.beta) == (False, 0.7)
        assert (config.init.hold_steps, config.algo.torso) == (3_000, "layer_norm")
    assert config.algo.temperature == 0.05


def test_what_is_given_wins_and_the_rest_fits_round_it():
    config = fitted(spec_of(PUSH), {"algo.hidden": [7], "replay.capacity": 1_000, "steps": 10**6})
    assert (config.algo.hidden, config.algo.warmup_steps) == ((7,), 1_000)
    assert fitted(spec_of(PUSH), {"algo.hidden": [256]}).algo.critic_lr == 3e-4
    assert fitted(spec_of(CHOOSE), {"init.policy": "clone"}).algo.exploration_steps == 0


def test_the_papers_algorithms_keep_their_settings():
    for name in ("sac", "td3", "ppo"):
        assert fitted(spec_of(PUSH), {"algo.name": name}) == resolve({"algo.name": name})


@pytest.mark.parametrize(
    "given",
    [
        {"algo.hidden": [7], "algo.gamma": 0.5, "steps": 90_000},
        {"env.id": "ALE/Pong-v5", "env.frame_stack": 1},
        {"env.realtime": True, "actors.count": 2},
        {
            "env.id": "android",
            "android.profile": "a",
            "android.virtual": 1,
            "env.action_history": 0,
        },
    ],
)
def test_a_broker_that_restarts_before_any_actor_joins_keeps_what_it_was_given(given):
    spec = spec_of(CHOOSE)
    assert resolve(refitted(spec, resolve(given), {}, has_gpu=False)) == fitted(spec, given)
