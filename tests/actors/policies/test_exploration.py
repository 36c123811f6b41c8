import asyncio
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from rollcast.actors.policies.base import Decision, NoisyPolicy, Policy, UniformPolicy
from rollcast.actors.policies.behaviour import Behaviour
from rollcast.shared.config.algo_settings import SacSettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.actions import ActionCodec
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spaces import Leaf
from rollcast.shared.networks.policy import PolicyNetwork
from rollcast.shared.networks.weights import weights_of
from tests.samples import ARCHITECTURE, SPEC, stream

LOW, HIGH = np.array([10, -1, -0.01, -100]), np.array([20, 0, 0.01, 100])
ACTION = Leaf(kind="Box", shape=(4,), dtype="float64", low=LOW, high=HIGH)
CODEC = ActionCodec(ACTION)
SLOTS = np.arange(5_000)


class Centre(Policy):
    def act(self, slots, observations):
        return Decision(np.tile((LOW + HIGH) / 2, (len(slots), 1)))

    def reset(self, slots):
        pass


def test_the_warm_up_covers_the_whole_range_evenly():
    actions = (
        UniformPolicy(
            ARCHITECTURE.spec.model_copy(update={"action": ACTION}), np.random.default_rng(0)
        )
        .act(SLOTS, None)
        .actions
    )
    quantiles = np.quantile((actions - LOW) / (HIGH - LOW), [0, 0.25, 0.75, 1], axis=0)
    np.testing.assert_allclose(quantiles.T, [[0, 0.25, 0.75, 1]] * 4, atol=0.02)


@pytest.mark.parametrize(("correlated", "correlation"), [(False, 0), (True, 0.85)])
def test_noise_scales_with_the_range_and_is_forgotten_between_episodes(correlated, correlation):
    random = np.random.default_rng(0)
    policy = NoisyPolicy(Centre(), CODEC, random, size=5_000, scale=0.2, correlated=correlated)
    first, second = (policy.act(SLOTS, None).actions for _ in range(2))
    policy.reset(SLOTS)
    third = policy.act(SLOTS, None).actions
    np.testing.assert_allclose(second.std(axis=0), 0.1 * (HIGH - LOW), rtol=0.05)
    found = np.corrcoef([first[:, 0], second[:, 0], third[:, 0]])
    assert (found[0, 1], found[1, 2]) == pytest.approx((correlation, 0), abs=0.05)


def always(action, version):
    tensors = {name: 0 * array for name, array in weights_of(PolicyNetwork(ARCHITECTURE)).items()}
    tensors["head.layers.2.bias"][:] = np.arctanh(action), -20
    return Artefact(version=version, architecture=ARCHITECTURE, tensors=tensors)


@pytest.mark.parametrize(("noise", "spread"), [("none", 0), ("gaussian", 0.1), ("ou", 0.1)])
def test_new_weights_change_the_actions(noise, spread):
    behaviour = Behaviour(
        SimpleNamespace(spec=SPEC, size=5_000), Config(algo=SacSettings(noise=noise)), 0
    )
    observations = stream(1, SLOTS)["observation"]
    for version, action in enumerate([0.5, -0.25], start=1):
        asyncio.run(behaviour.set_weights("default", always(action, version)))
        actions = behaviour.policies["default"].act(SLOTS, observations).actions
        assert (actions.mean(), actions.std()) == pytest.approx((action, spread), abs=0.01)


def test_acting_starts_no_thread_of_torchs_own():
    program = """
import asyncio, psutil
from rollcast.actors.startup import load_torch

async def main():
    await load_torch()
    import torch
    before = psutil.Process().num_threads()
    torch.zeros(16, 1, 2).log_softmax(dim=2)
    assert psutil.Process().num_threads() == before

asyncio.run(main())
"""
    subprocess.run([sys.executable, "-P", "-c", program], check=True)
