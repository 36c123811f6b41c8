"""What must hold for the parts of every algorithm, with every kind of encoder."""

import itertools

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

from rollcast.broker.replay.batches import BatchReader
from rollcast.broker.replay.buffer import ReplayBuffer
from rollcast.emulators.adapters.gym_spaces import describe
from rollcast.learners.trainer import Trainer
from rollcast.shared.config.layers import resolve
from rollcast.shared.data.bundle import Bundle
from rollcast.shared.data.rows import row_dtype
from rollcast.shared.data.scaling import Scale
from rollcast.shared.errors import UserError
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
        ("flashsac", BOX),
        ("dqn", DISCRETE),
        ("sac", BOX),
        ("sac", DISCRETE),
        ("td3", BOX),
        ("ppo", BOX),
        ("ppo", spaces.MultiDiscrete([2, 3])),
    ],
    ids=str,
)


AS_IT_IS = Scale(centre=np.zeros(1), spread=np.ones(1))


class Normalised(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.norm, self.dropout = nn.BatchNorm1d(*shape), nn.Dropout()

    def forward(self, observation):
        return self.dropout(self.norm(observation))


class Subject:
    def __init__(self, part, algo, action, device=CPU, seen=SEEN, state=None, **settings):
        base = {"algo.name": algo, "algo.hidden": [8], "algo.attention_width": 4, "steps": 100}
        self.config = resolve(base, {"algo.batch_size": 4}, settings)
        self.spec = describe(seen, action)
        self.spec.frames = self.config.env.frame_stack
        self._state = state
        if state is not None:
            self.spec.state = self.spec.observation
        self.trainer = Trainer(
            "default", PARTS if part == "both" else [part], self.config, self.spec, device, Meter()
        )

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
        reader = BatchReader(buffer, self.spec, self.config.algo.model_copy(update={"gamma": 0.9}))
        if extras:
            bundle.sequences = reader.rollout(np.arange(1, 9))
        else:
            bundle.transitions = reader.transitions(np.arange(1, 9).reshape(2, 4, 1), n_step=1)
        torch.manual_seed(number)
        return self.trainer.train(bundle, peer)[self.trainer.parts[-1]]

    def snapshots(self):
        return {part: self.trainer.snapshot(part) for part in self.trainer.parts}

    def state(self, prefix=""):
        tensors = self.trainer.algorithm.state_dict().items()
        return torch.cat([v.flatten().cpu() for name, v in tensors if name.startswith(prefix)])


@PAIRS
@pytest.mark.parametrize("part", [*PARTS, "both"])
def test_a_successor_goes_on_exactly_as_its_predecessor_would_have(part, algo, action):
    part = "critic" if algo == "dqn" else part
    first, second = (Subject(part, algo, action) for _ in range(2))
    assert first.train(1).updates
    second.trainer.restore(first.snapshots())
    first.train(2)
    second.train(2)
    assert torch.equal(first.state(), second.state())


@pytest.mark.parametrize("algo", ["sac", "td3"])
def test_the_critic_alone_trains_the_encoder_which_is_averaged_like_the_head(algo):
    critic, policy = (Subject(part, algo, BOX, **{"algo.publish_tau": 0.25}) for part in PARTS)
    encoder = "encoder.images.0.summary"
    before = critic.state(f"critic.{encoder}")
    policy.train(1, peer=critic.train(1).weights)
    after = critic.state(f"critic.{encoder}")
    assert not torch.equal(after, before)
    assert torch.equal(policy.state(f"critic.{encoder}"), after)
    torch.testing.assert_close(policy.state(f"published.{encoder}"), before.lerp(after, 0.25))


@pytest.mark.parametrize("algo", ["sac", "td3", "ppo"])
def test_a_users_encoder_trains_in_training_mode_and_acts_with_its_statistics(algo):
    subject = Subject("both", algo, BOX, seen=BOX, **{"algo.encoder": f"{__file__}:Normalised"})
    outcome = subject.train(1)
    norm = {
        key.rpartition(".")[2]: v for key, v in outcome.artefact.tensors.items() if "norm" in key
    }
    # Targets, advantages and the other part's update did not count as training.
    assert norm["num_batches_tracked"] == (20 if algo == "ppo" else 2)
    assert norm["running_mean"].all()
    acting, observations = network_of(outcome.artefact), torch.rand(5, 2)
    alone, among = (acting({"observation": observations[:n]})[0].mode()[0] for n in (1, 5))
    torch.testing.assert_close(alone, among)


@pytest.mark.parametrize(
    ("algo", "settings", "is_used"),
    [
        ("sac", {}, True),
        ("ppo", {"algo.rollout_steps": 8}, True),
        ("ppo", {"algo.rollout_steps": 7}, False),
        ("ppo", {"algo.rollout_steps": 8, "algo.memory": "gru"}, False),
        ("sac", {"algo.encoder": f"{__file__}:Normalised"}, False),
    ],
)
def test_onednn_meets_only_shapes_that_repeat(monkeypatch, algo, settings, is_used):
    monkeypatch.setattr("rollcast.shared.networks.arithmetic.prefers_onednn", lambda *_: True)
    subject, seen = Subject("policy", algo, BOX, seen=BOX, **settings), set()

    def note(*_):
        seen.add(torch.backends.mkldnn.matmul.fp32_precision == "bf16")

    subject.trainer.algorithm.policy.head.register_forward_pre_hook(note)
    subject.train(1)
    assert seen == {is_used}


def test_a_held_policy_keeps_the_statistics_of_the_encoder_that_it_shares():
    settings = {"algo.encoder": f"{__file__}:Normalised"}
    subject = Subject("both", "sac", BOX, seen=BOX, **settings)
    subject.trainer.start_from(Subject("both", "sac", BOX, seen=BOX, **settings).train(1).artefact)
    encoder, twins = subject.state("critic.encoder"), subject.state("critic.twins")
    subject.train(2)
    assert torch.equal(subject.state("critic.encoder"), encoder)
    assert not torch.equal(subject.state("critic.twins"), twins)


def test_whole_ppo_takes_its_advantages_before_the_critic_has_trained_on_the_rollout():
    slow, quick = (
        Subject("both", "ppo", BOX, seen=BOX, **{"algo.critic_lr": rate}) for rate in (1e-9, 0.1)
    )
    slow.train(1)
    quick.train(1)
    assert not torch.equal(slow.state("critic."), quick.state("critic."))
    assert torch.equal(slow.state("policy."), quick.state("policy."))


def test_sac_values_an_action_by_the_lower_twin():
    sac = Subject("both", "sac", BOX, seen=BOX).trainer.algorithm
    observation = {"observation": torch.zeros(6, 2)}
    action, _, q = sac.evaluate(sac.policy(observation)[0], observation, sac.critic)
    assert torch.equal(q, torch.minimum(*sac.critic(observation, action)))


def test_td3s_target_policy_follows_the_policy_by_tau():
    critic, policy = (
        Subject("critic", "td3", BOX, **{"algo.tau": 0.5}),
        Subject("policy", "td3", BOX),
    )
    before = critic.state("target_policy")
    critic.train(1, peer=policy.train(1).weights)
    expected = 0.5 * before + 0.5 * policy.state("policy.head")  # once in two batches
    torch.testing.assert_close(critic.state("target_policy"), expected)


def test_a_discrete_temperature_stays_bounded_when_entropy_never_meets_its_target():
    settings = {"algo.temperature_lr": 5, "algo.policy_lr": 1e-9}
    for target, bound in ((0.01, 1e-4), (5, 100)):
        policy = Subject(
            "policy", "sac", DISCRETE, seen=BOX, **settings | {"algo.target_entropy": target}
        )
        for number in (1, 2, 3):
            policy.train(number)
        assert policy.state("temperature.").exp().item() == pytest.approx(bound, rel=1e-4)


@pytest.mark.parametrize(("schedule", "step"), [("constant", 0.01), ("linear", 0.0025)])
def test_ppos_learning_rate_follows_its_schedule(schedule, step):
    settings = {"algo.lr_schedule": schedule, "algo.epochs": 1, "algo.batch_size": 8}
    policy = Subject("policy", "ppo", BOX, seen=BOX, **settings | {"algo.policy_lr": 0.01})
    before = policy.state("policy.head")
    policy.train(1, env_steps=75)
    assert (policy.state("policy.head") - before).abs().max().item() == pytest.approx(
        step, rel=1e-3
    )


def test_ppos_entropy_bonus_widens_the_policy():
    policy = Subject("policy", "ppo", BOX, seen=BOX, **{"algo.entropy_bonus": 100})
    before = policy.state("policy.head.log_std")
    policy.train(1)
    assert (policy.state("policy.head.log_std") > before).all()


@pytest.mark.parametrize(
    ("earlier", "later", "action"),
    [(*pair, BOX) for pair in itertools.product(["flashsac", "sac", "td3", "ppo"], repeat=2)]
    + [(*pair, DISCRETE) for pair in itertools.product(["dqn", "sac", "ppo"], repeat=2)],
    ids=str,
)
def test_any_algorithm_starts_with_the_actions_of_any_other(earlier, later, action):
    source = Subject("both", earlier, action, seed=1).train(1).artefact
    inherited = {f"algo.{key}": getattr(source.architecture, key) for key in ("torso", "cnn")}
    subject = Subject("both", later, action, **inherited, **{"init.hold_steps": 50})
    subject.trainer.start_from(source)
    held = subject.train(2).artefact
    leaves = subject.spec.leaves.items()
    observation = {name: torch.randn(20, *leaf.shape) for name, leaf in leaves}
    ours, theirs = (each(observation)[0].mode() for each in map(network_of, (held, source)))
    torch.testing.assert_close(ours, theirs)
    assert subject.train(3, env_steps=50).updates


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@PAIRS
@pytest.mark.parametrize("part", [*PARTS, "both"])
def test_a_part_trains_on_a_gpu_and_goes_on_without_one(part, algo, action):
    part, cnn = ("critic", {"algo.cnn": "impala"}) if algo == "dqn" else (part, {})
    there, here = (Subject(part, algo, action, on, **cnn) for on in (torch.device("cuda"), CPU))
    initial = Subject("both", algo, action, **cnn).train(1).artefact
    for subject in (there, here):
        subject.trainer.start_from(initial)
    assert there.train(1, env_steps=10_000).updates == here.train(1, env_steps=10_000).updates
    here.trainer.restore(there.snapshots())
    assert torch.equal(here.state(), there.state())


@PAIRS
def test_the_global_state_reaches_the_critic_and_never_the_policy(algo, action):
    if algo == "dqn":
        with pytest.raises(UserError, match="can see no more than the agent"):
            Subject("critic", algo, action, **{"algo.global_state": True})
        return

    def trained(part, state):
        subject = Subject(part, algo, action, seen=BOX, state=state)
        return subject.train(1)

    one, other = (trained("critic", state).weights for state in (0, 1))
    assert any((one[name] != other[name]).any() for name in one)
    artefact = trained("policy", 1).artefact
    assert network_of(artefact)({"observation": torch.zeros(1, 2)})[0].mode().isfinite().all()
