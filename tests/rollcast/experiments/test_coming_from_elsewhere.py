"""Stable-Baselines3's programs and keys, and a newcomer's usual mistakes."""

import re
import sys

import gymnasium
import pytest

import rollcast
from rollcast.shared.config import layers, sb3_keys
from tests.lab import ROOT

PAGE = (ROOT / "docs/guides/training/stable-baselines3.md").read_text()
PROGRAMS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("number", range(len(PROGRAMS)))
def test_a_program_on_the_page_runs(lab, number):
    (lab.folder / "program.py").write_text(PROGRAMS[number])
    said = lab.spawn(sys.executable, "program.py", variables={"TMPDIR": str(lab.folder)})
    label, value = re.findall(r"^(Action|Steps|Stopped at): (\d+)$", said.ends_with(0), re.M)[-1]
    assert int(value) in {"Action": (0, 1), "Steps": [1_000], "Stopped at": range(50_000)}[label]


@pytest.mark.parametrize("prefix", ["", "algo.", "replay.", "policies.red.algo."])
@pytest.mark.parametrize(
    ("key", "ours"),
    [
        ("learning_rate", "algo.policy_lr and algo.critic_lr"),
        ("buffer_size", "replay.capacity"),
        ("n_steps", "algo.rollout_steps"),
        ("ent_coef", "algo.entropy_bonus"),
        ("learning_starts", "algo.warmup_steps"),
        ("net_arch", "algo.hidden"),
        ("total_timesteps", "set steps"),
        ("vf_coef", "Leave out"),
    ],
)
def test_their_key_is_answered_with_ours(prefix, key, ours):
    with pytest.raises(rollcast.UserError, match=ours):
        layers.resolve(layers.parse_assignment(f"{prefix}{key}=1"))


def test_every_key_in_an_answer_exists():
    answers = " ".join([*sb3_keys.OURS.values(), *sb3_keys.NOT_NEEDED.values()])
    assert set(re.findall(r"\b[a-z]+\.[a-z_]+", answers)) <= layers.KEYS.keys()


@pytest.mark.parametrize(
    ("env", "cure"),
    [
        ("FetchReach-v4", "--env gymnasium_robotics:FetchReach-v4"),
        ("VizdoomBasic-v1", "--env vizdoom.gymnasium_wrapper:VizdoomBasic-v1"),
        ("BabyAI-GoToLocal-v9", "--env minigrid:BabyAI-GoToLocal-v9"),
        ("json/Parser-v0", "--env json:json/Parser-v0"),
        ("GridWorld-v0", "--env my_package:GridWorld-v0"),
    ],
)
def test_an_id_that_is_not_registered_says_how_to_name_its_package(lab, env, cure):
    assert cure in lab.call("config", f"--env={env}", code=2)


def test_the_box_that_clip_action_makes_is_answered_with_the_cure(lab):
    env = gymnasium.wrappers.ClipAction(gymnasium.make("Pendulum-v1"))
    with pytest.raises(rollcast.UserError, match="ClipAction, which makes such a Box, leave that"):
        rollcast.train(env=env, run_dir=lab.run_dir)
