import sys

import gymnasium
import numpy as np
import pytest

from rollcast.emulators import factories
from rollcast.emulators.adapters.gymnasium_envs import EnvList
from rollcast.emulators.opening import open_batch
from rollcast.emulators.pool import StepType, Timesteps
from rollcast.shared.code import source_digests, user_code
from rollcast.shared.config.schema import ActorSettings, Config, EnvSettings
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.errors import UserError
from rollcast.shared.protocol.league import StageWeights
from tests.envs import Counter, OldSignature
from tests.lab import ENVS


def batch(name, count=1, **kwargs):
    return open_batch(Config(env=EnvSettings(id=f"{ENVS}:{name}", kwargs=kwargs)), count)


def history(envs, steps):
    """For each slot, its (step type, observation, reward, info) in order."""
    batches = envs.reset(0, StageWeights())
    for _ in range(steps):
        batches += envs.step([(np.arange(envs.size), np.zeros((envs.size, 1)))], StageWeights())
    slots = [[] for _ in range(envs.size)]
    for each in (each for each in batches if isinstance(each, Timesteps)):
        for index, slot in enumerate(each.slots):
            observation = tuple(each.observations["observation"][index])
            slots[slot].append(
                (each.step_types[index], observation, each.rewards[index], each.infos.get(slot))
            )
    return slots


def episodes(length, ending):
    return [
        entry
        for episode in range(2)
        for entry in (
            (StepType.FIRST, (episode, 0), 0, None),
            *((StepType.MIDDLE, (episode, step), 1, None) for step in range(1, length)),
            (ending, (episode, length), 1, {"steps": length}),
        )
    ]


ENDINGS = [(False, StepType.TRUNCATED), (True, StepType.TERMINATED)]


@pytest.mark.parametrize(("terminates", "ending"), ENDINGS)
def test_separate_environments_keep_copies_of_their_true_last_observation(terminates, ending):
    for slot in history(batch("Counter", 2, length=3, terminates=terminates), 6):
        assert slot[:8] == episodes(3, ending)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize(("terminates", "ending"), ENDINGS)
@pytest.mark.parametrize("opaque", [True, False])
def test_every_autoreset_mode_gives_the_same_episodes(mode, terminates, ending, opaque):
    envs = batch("counters", 3, mode=mode, opaque=opaque, terminates=terminates)
    for length, slot in enumerate(history(envs, 10), start=2):
        assert slot[: 2 * length + 2] == episodes(length, ending)


def test_a_registered_vector_entry_point_is_used_for_many_environments():
    entry_points = {
        "entry_point": "tests.envs:Counter",
        "vector_entry_point": "tests.envs:counters",
    }
    gymnasium.register("TestCounter-v0", **entry_points)
    try:
        config = Config(env=EnvSettings(id="TestCounter-v0"), actors=ActorSettings(envs=4))
        envs = open_batch(config, 4)
    finally:
        del gymnasium.registry["TestCounter-v0"]
    lengths = [[kind for kind, *_ in slot].index(StepType.TRUNCATED) for slot in history(envs, 5)]
    assert lengths == [2, 3, 4, 5]


def test_environments_in_a_batch_get_different_seeds_and_repeat_them():
    first, second = (
        open_batch(Config(), 3).reset(5, StageWeights())[-1].observations for _ in range(2)
    )
    assert first.tobytes() == second.tobytes()
    assert len(np.unique(first["observation"], axis=0)) == 3


def test_only_the_finite_numbers_of_an_info_are_kept():
    [slot] = history(batch("OddInfo", length=1), 1)
    assert slot[1][3] == {"distance": 2.5, "won": 1, "=sum": 3, "nested.lives": 2}


@pytest.mark.parametrize(
    "name", ["OldReset", "OldSignature", "OldStep", "old_step_with_time_limit"]
)
def test_the_old_gym_api_is_refused_by_name(name):
    with pytest.raises(UserError, match="old Gym API"):
        history(batch(name), 1)


class Ported(gymnasium.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(), {}


class PassingOn(gymnasium.Wrapper):
    def reset(self, **kwargs):
        return self.env.reset(**kwargs)


def test_an_old_environment_is_accepted_only_under_a_wrapper_that_ports_it():
    for env in (Ported(OldSignature()), gymnasium.wrappers.TimeLimit(Ported(OldSignature()), 9)):
        envs = EnvList([env], EnvSettings())
        envs.reset(0)
        assert envs.step(np.zeros((1, 1), np.float32))[0].rewards == [1]
    with pytest.raises(UserError, match=r"old Gym API: reset\(\) takes no seed"):
        EnvList([gymnasium.wrappers.TimeLimit(OldSignature(), 9)], EnvSettings())
    with pytest.raises(UserError, match=r"old Gym API: reset\(\) takes no seed"):
        EnvList([PassingOn(OldSignature())], EnvSettings()).reset(0)


@pytest.mark.parametrize("reward", [None, "high", [1, 2], 1j])
def test_a_reward_that_is_not_one_number_is_refused(reward):
    envs = EnvList([gymnasium.wrappers.TransformReward(Counter(), lambda _: reward)], EnvSettings())
    envs.reset(0)
    with pytest.raises(SpaceMismatch, match="should be one real number"):
        envs.step(np.zeros((1, 1), np.float32))


@pytest.mark.parametrize(
    ("env_id", "message"),
    [
        ("Pendulun-v1", "Did you mean Pendulum-v1?"),
        ("Pendulum-v0", "Did you mean Pendulum-v1?"),
        ("not an id", "path/to/file.py:factory"),
        ("no_such_module:make", "cannot import no_such_module"),
        ("/nowhere/my_env.py:make", "no file /nowhere/my_env.py on"),
        (str(ENVS), "name the class or function"),
        (f"{ENVS}:Countr", "Did you mean Counter?"),
    ],
)
def test_an_unknown_environment_gets_the_fix(env_id, message):
    with pytest.raises(UserError) as caught:
        factories.find(env_id)
    assert message in str(caught.value)


def test_a_file_is_found_where_another_host_keeps_it_and_may_import_its_neighbours(
    tmp_path, monkeypatch
):
    folder = tmp_path / "mes jeux é"
    folder.mkdir()
    (folder / "game.py").write_text("from game_rules import make")
    (folder / "game_rules.py").write_text("def make(level): return level")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    there = "/home/elsewhere/mes jeux é/game.py"
    monkeypatch.setitem(user_code.expected, there, source_digests.of_file(folder / "game.py"))
    assert factories.find(f"{there}:make")({"level": 3}, 1) == 3


def test_a_users_wrappers_are_as_they_were_after_the_first_step():
    inner = Counter()
    outer = gymnasium.wrappers.TimeLimit(inner, 9)
    envs = EnvList([outer], EnvSettings())
    envs.reset(0)
    envs.step(np.zeros((1, 1), np.float32))
    assert outer.env is inner
