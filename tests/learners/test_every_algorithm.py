"""What must hold for the halves of every algorithm, with every kind of encoder."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.learners.trainer import Trainer
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.bundle import Bundle
from rollcast.shared.data.rows import row_dtype
from rollcast.shared.data.scaling import Scale
from rollcast.shared.networks.policy import network_of
from rollcast.shared.records import PARTS
from rollcast.shared.telemetry.meter import Meter

CPU = torch.device("cpu")
BOX, DISCRETE = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)
SEEN = spaces.Dict(
    image=spaces.Box(0, 255, (36, 36), np.uint8),
    speed=spaces.Box(-1, 1, (2,)),
    things=spaces.Box(-1, 1, (3, 2)),
    things_mask=spaces.MultiBinary(3),
)
PAIRS = pytest.mark.parametrize(
    ("algo", "action"),
    [
        ("sac", BOX),
        ("sac", DISCRETE),
        ("td3", BOX),
        ("ppo", BOX),
        ("ppo", spaces.MultiDiscrete([2, 3])),
    ],
    ids=str,
)


AS_IT_IS = Scale(centre=np.zeros(1), spread=np.ones(1))


class Pupil:
    def __init__(self, half, algo, action, device=CPU, seen=SEEN, state=None, **settings):
        base = {"algo.name": algo, "algo.hidden": [8], "algo.attention_width": 4, "steps": 100}
        self.config = resolve(base, {"algo.batch_size": 4}, settings)
        self.spec = describe(seen, action)
        self._state = state
        if state is not None:
            self.spec.state = self.spec.observation
        self.trainer = Trainer("default", half, self.config, self.spec, device, Meter())

    def train(self, number, peer=None, env_steps=0):
        random, extras = np.random.default_rng(number), self.config.algorithm.extras
        rows = np.zeros(9, row_dtype(self.spec, extras))
        rows["step"], rows["reward"] = range(9), random.normal(size=9)
        for column in (rows["action"], *(rows["observation"][name] for name in self.spec.leaves)):
            column[...] = random.integers(2, size=column.shape)
        if self._state is not None:
            rows["observation"]["state"] = self._state
        buffer = ReplayBuffer(self.spec, 9, extras=extras)
        buffer.append(rows)
        bundle = Bundle(number=number, first_batch=2 * number, batches=2, env_steps=env_steps)
        bundle.progress = min(1, env_steps / self.config.steps)
        bundle.scales = dict.fromkeys(self.spec.stored, AS_IT_IS)
        if extras:
            bundle.sequences = buffer.sequences(np.arange(1, 9), gamma=0.9)
        else:
            bundle.transitions = buffer.transitions(
                np.arange(1, 9).reshape(2, 4), gamma=0.9, n_step=1
            )
        torch.manual_seed(number)
        return self.trainer.train(bundle, peer)

    def state(self, prefix=""):
        tensors = self.trainer.half.state_dict().items()
        return torch.cat([v.flatten().cpu() for name, v in tensors if name.startswith(prefix)])


@PAIRS
@pytest.mark.parametrize("half", PARTS)
def test_a_successor_goes_on_exactly_as_its_predecessor_would_have(half, algo, action):
    first, second = (Pupil(half, algo, action) for _ in range(2))
    assert first.train(1).updates
    second.trainer.restore(first.trainer.snapshot())
    first.train(2)
    second.train(2)
    assert torch.equal(first.state(), second.state())


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_off_policy_the_critic_half_alone_trains_the_encoder_that_is_published(algo):
    critic, policy = (Pupil(half, algo, BOX) for half in PARTS)
    before = critic.state("critic.encoder")
    policy.train(1, peer=critic.train(1).weights)
    assert not torch.equal(critic.state("critic.encoder"), before)
    assert torch.equal(policy.state("published.encoder"), critic.state("critic.encoder"))


def test_td3s_target_policy_follows_the_policy_by_tau():
    critic, policy = Pupil("critic", "td3", BOX, **{"algo.tau": 0.5}), Pupil("policy", "td3", BOX)
    before = critic.state("target_head")
    critic.train(1, peer=policy.train(1).weights)
    expected = 0.5 * before + 0.5 * policy.state("policy.head")  # once in two batches
    torch.testing.assert_close(critic.state("target_head"), expected)


def test_a_discrete_temperature_stays_bounded_when_entropy_never_meets_its_target():
    settings = {"algo.temperature_lr": 5, "algo.policy_lr": 1e-9}
    for target, bound in ((0.01, 1e-4), (5, 100)):
        policy = Pupil(
            "policy", "sac", DISCRETE, seen=BOX, **settings | {"algo.target_entropy": target}
        )
        for number in (1, 2, 3):
            policy.train(number)
        assert policy.trainer.half.policy.temperature.item() == pytest.approx(bound, rel=1e-4)


@pytest.mark.parametrize(("schedule", "step"), [("constant", 0.01), ("linear", 0.0025)])
def test_ppos_learning_rate_follows_its_schedule(schedule, step):
    settings = {"algo.lr_schedule": schedule, "algo.epochs": 1, "algo.batch_size": 8}
    policy = Pupil("policy", "ppo", BOX, seen=BOX, **settings | {"algo.policy_lr": 0.01})
    before = policy.state("policy.head")
    policy.train(1, env_steps=75)
    assert (policy.state("policy.head") - before).abs().max().item() == pytest.approx(
        step, rel=1e-3
    )


def test_ppos_entropy_bonus_widens_the_policy():
    policy = Pupil("policy", "ppo", BOX, seen=BOX, **{"algo.entropy_bonus": 100})
    before = policy.state("policy.head.log_std")
    policy.train(1)
    assert (policy.state("policy.head.log_std") > before).all()


@pytest.mark.parametrize("earlier", ["sac", "td3", "ppo"])
@pytest.mark.parametrize("later", ["sac", "td3", "ppo"])
def test_any_algorithm_starts_with_the_actions_of_any_other(earlier, later):
    source = Pupil("policy", earlier, BOX, seed=1).train(1).artefact
    critic, policy = (Pupil(half, later, BOX) for half in PARTS)
    for pupil in (critic, policy):
        pupil.trainer.start_from(source)
    held = policy.train(2, peer=critic.train(2).weights).artefact
    leaves = policy.spec.leaves.items()
    observation = {name: torch.rand(3, *leaf.shape) for name, leaf in leaves}
    ours, theirs = (
        each.head.choose(each(observation), None) for each in map(network_of, (held, source))
    )
    torch.testing.assert_close(ours, theirs)
    assert policy.train(3, env_steps=policy.config.init.hold_steps).updates


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@PAIRS
@pytest.mark.parametrize("half", PARTS)
def test_a_half_trains_on_a_gpu_and_goes_on_without_one(half, algo, action):
    there, here = Pupil(half, algo, action, torch.device("cuda")), Pupil(half, algo, action)
    there.trainer.start_from(Pupil("policy", algo, action).train(1).artefact)
    assert there.train(1, env_steps=10_000).updates == here.train(1).updates
    here.trainer.restore(there.trainer.snapshot())
    assert torch.equal(here.state(), there.state())


@PAIRS
def test_the_global_state_reaches_the_critic_and_never_the_policy(algo, action):
    def trained(half, state):
        pupil = Pupil(half, algo, action, seen=BOX, state=state)
        return pupil.train(1)

    one, other = (trained("critic", state).weights for state in (0, 1))
    assert any((one[name] != other[name]).any() for name in one)
    artefact = trained("policy", 1).artefact
    assert network_of(artefact)({"observation": torch.zeros(1, 2)}).isfinite().all()
