"""`algo.memory = "gru"`."""

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces

import rollcast
from rollcast.actors.policies.base import NoisyPolicy
from rollcast.actors.policies.network import NetworkPolicy
from rollcast.broker.replay.batches import BatchReader
from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.shared.config.algorithms import architecture_for
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.rows import row_dtype
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.weights import as_tensors, weights_of
from tests.lab import POLICY_ENVS, SMALL_PPO
from tests.policy_envs import Corridor
from tests.rollcast.test_default_learners import QUICK
from tests.samples import scaled

CORRIDOR = f"{POLICY_ENVS}:Corridor"
MEMORY = {"algo.memory": "gru", "algo.memory_width": 16, "algo.burn_in": 4}
SPEC = describe(spaces.Box(-1, 1, (2,)), spaces.Box(-1, 1, (1,)))
SETTINGS = resolve(MEMORY, {"algo.name": "td3", "algo.hidden": [8], "algo.burn_in": 20}).algo


def score(act, reset, is_box=False):
    env, rewards = Corridor(is_box=is_box), []
    for seed in range(20):
        (observation, _), is_over = env.reset(seed=seed), False
        reset()
        while not is_over:
            observation, reward, is_over, *_ = env.step(act(observation))
        rewards.append(reward)
    return np.mean(rewards)


@pytest.mark.parametrize(
    ("algo", "is_box"),
    [("dqn", False), ("sac", False), ("ppo", False), ("flashsac", True), ("td3", True)],
)
def test_a_sign_is_remembered_to_the_end_of_the_corridor(lab, algo, is_box):
    base = SMALL_PPO | {"algo.policy_lr": 5e-3, "actors.envs": 8} if algo == "ppo" else QUICK
    settings = MEMORY | {"env.kwargs.is_box": is_box, "algo.gamma": 0.8}
    lab.learn(CORRIDOR, 3_000 if algo == "ppo" else 1_600, settings, base=base, algo=algo)
    policy = rollcast.load_policy(lab.run_dir)
    assert score(policy.act, policy.reset, is_box) > 0.8  # without memory, 0.5


def test_a_clone_remembers_in_onnx_too_and_trains_on_beside_its_demonstrations(lab):
    given = (f"--env={CORRIDOR}", *(f"--set={key}={value}" for key, value in MEMORY.items()))
    lab.call("record", *given, f"--scripted={POLICY_ENVS}:Reader", "--out=demos")
    lab.call("pretrain", *given, "--demos=demos", "--updates=100", "--run-dir=clone")
    assert "`state` is zeros" in lab.call("export", "clone", "--onnx=policy.onnx")
    session, states = onnxruntime.InferenceSession(lab.folder / "policy.onnx"), []
    initial = np.zeros((1, session.get_inputs()[-1].shape[1]), np.float32)

    def act(observation):
        inputs = {"observation": observation[None], "state": states.pop()}
        action, state = session.run(["action", "next_state"], inputs)
        states.append(state)
        return action[0]

    assert score(act, lambda: states.append(initial)) == 1
    base = {"algo.warmup_steps": 50, "algo.updates_per_step": 0.2, "eval.interval": 0}
    lab.learn(CORRIDOR, 150, base=base, init=lab.folder / "clone", demos=lab.folder / "demos")
    policy = rollcast.load_policy(lab.run_dir)
    assert score(policy.act, policy.reset) == 1


def untrained():
    torch.manual_seed(0)
    architecture = architecture_for(SETTINGS, SPEC)
    network = scaled(PolicyNetwork(architecture)).eval()
    return network, Artefact(version=1, architecture=architecture, tensors=weights_of(network))


def test_a_learner_sees_what_each_agent_did_through_new_weights_and_noise():
    (network, artefact), random = untrained(), np.random.default_rng(0)
    actor, seen_by_actor = NetworkPolicy(artefact), []
    noisy = NoisyPolicy(actor, ActionCodec(SPEC.action), random, size=9, scale=1, correlated=False)
    actor._network.head.register_forward_hook(lambda _, inputs, __: seen_by_actor.append(inputs[0]))
    rows, slots = np.zeros((21, 2), row_dtype(SPEC)), np.array([7, 2])
    rows["stream"], rows["step"] = [1, 2], np.arange(21)[:, None]
    rows["observation"]["observation"] = random.normal(size=(21, 2, 2))
    noisy.act(slots, rows["observation"][-1])  # in an earlier episode
    noisy.reset(slots)
    for step in range(20):
        actor.load(artefact)
        rows["action"][step + 1] = noisy.act(slots, rows["observation"][step]).actions

    buffer = ReplayBuffer(SPEC, 50)
    buffer.append(rows.ravel())
    replayed = BatchReader(buffer, SPEC, SETTINGS).transitions(np.arange(2, 42)[:, None], n_step=1)
    features = network.encoder(as_tensors(replayed.observation))
    torch.testing.assert_close(features, torch.cat(seen_by_actor[1:]))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"algo.batch_size": 100}, "sequences of 8 steps"),
        ({"calf.nominal": "a.py:b"}, "Leave out algo.memory"),
    ],
)
def test_settings_that_memory_rules_out_are_refused(settings, cause):
    with pytest.raises(rollcast.UserError, match=cause):
        resolve(MEMORY, settings)
