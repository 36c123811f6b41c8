"""Steps in which a person has overruled the policy, and the reasons for which episodes end."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import rollcast
from rollcast.broker.data.replay_source import ReplaySource
from rollcast.broker.data.rollout_queue import RolloutQueue
from rollcast.broker.storage.store import Store
from rollcast.broker.storage.tables import read_rows
from rollcast.learners.algorithms.dqn import margin_loss
from rollcast.shared.schedule import Schedule
from rollcast.shared.storage.run_directory import RunDirectory
from tests import policy_envs

OVERRULED, VECTOR = (f"{policy_envs.__file__}:{name}" for name in ("Overruled", "overruled_vector"))
SETTINGS = {"algo.batch_size": 32, "eval.interval": 0, "actors.envs": 2}
COLLECTING = SETTINGS | {"algo.warmup_steps": 90, "algo.n_step": 1}


def stored(lab, source):
    """As a broker that has been restarted finds it."""
    directory = RunDirectory(lab.run_dir)
    store = Store.load(directory.replay, directory.config(), directory.identity().spec)
    return source(directory.config(), "default", store, Schedule(steps=100))


def assert_is_corrected(lab):
    replay = rollcast.read_replay(lab.run_dir)
    is_persons = (replay["action"]["force"][:, 0] == 7.5) & (replay["action"]["tool"] == 2)
    assert is_persons.any()
    assert (is_persons == (replay["reward"] == 1)).all()


@pytest.mark.parametrize(
    ("env", "kwargs"),
    [(OVERRULED, {}), *((VECTOR, {"mode": mode}) for mode in ("SameStep", "NextStep"))],
)
def test_replay_holds_the_persons_action_and_shows_it_as_a_demonstration(lab, env, kwargs):
    lab.learn(env, 96, {"env.kwargs": kwargs}, base=COLLECTING)
    assert_is_corrected(lab)
    rewards = stored(lab, ReplaySource).draw(1, 8).transitions.reward
    assert rewards.shape == (8, 32)
    assert rewards[:, 30:].all()  # two draws for about 24 corrections
    assert not rewards[:, 29].all()


def test_a_split_run_stores_corrections_and_says_why_its_episodes_end(lab):
    lab.train(OVERRULED, 200, COLLECTING, "--algo=flashsac").ends_with(0)
    assert_is_corrected(lab)
    directory = RunDirectory(lab.run_dir)
    rows = [row for row in read_rows(directory.episodes) if row["ending"] == "terminated"]
    assert {(row["end_reason"], row["info.corrections"]) for row in rows} == {("'=worn out", "2.0")}
    assert not any("intervene_action" in column for column in rows[0])
    shares = [row for row in read_rows(directory.metrics) if row["metric"] == "end_reason_share"]
    assert (shares[-1]["label"], shares[-1]["value"]) == ("'=worn out", "1.0")


class Shown(gymnasium.Env):
    """No reward tells the actions apart, and a person always chooses the one on show."""

    observation_space, action_space = spaces.Box(0, 1, (3,)), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = int(self.np_random.integers(3))
        return np.eye(3, dtype=np.float32)[self.shown], {}

    def step(self, action):
        return np.zeros(3, np.float32), 0.0, True, False, {"intervene_action": self.shown}


def test_dqn_learns_to_act_as_it_is_corrected(lab):
    settings = SETTINGS | {"algo.warmup_steps": 100, "algo.hidden": [32], "algo.critic_lr": 0.01}
    options = {"steps": 600, "in_process": True, "quiet": True, "overrides": settings}
    policy = rollcast.load_policy(rollcast.train(env=Shown, run_dir=lab.run_dir, **options))
    assert [policy.act(each) for each in np.eye(3, dtype=np.float32)] == [0, 1, 2]


def test_the_margin_loss_is_what_a_correction_lacks_of_its_lead():
    q_t, a_t = torch.tensor([[1.0, 2.0], [3.0, 1.0], [1.0, 1.5]]), torch.tensor([[0], [0], [1]])
    legal = torch.ones(3, 2, dtype=torch.bool)
    assert margin_loss(q_t=q_t, a_t=a_t, legal=legal).item() == pytest.approx((1.8 + 0 + 0.3) / 3)
    legal[:, 0] = False  # which is the first two's own action, and the third's rival
    assert margin_loss(q_t=q_t, a_t=a_t, legal=legal).item() == 0


def test_an_on_policy_learner_leaves_corrections_out(lab):
    lab.learn(OVERRULED, 80, {"algo.rollout_steps": 256}, base=SETTINGS, algo="ppo")
    rewards = stored(lab, RolloutQueue).draw(1, 1).sequences.reward
    assert (len(rewards), np.count_nonzero(rewards)) == (60, 0)


def test_a_correction_outside_the_action_space_is_named(lab):
    with pytest.raises(
        rollcast.UserError, match=r"intervene_action.*action\['tool'\] is a Discrete"
    ):
        lab.learn(OVERRULED, 96, {"env.kwargs.tool": 0}, base=COLLECTING)
