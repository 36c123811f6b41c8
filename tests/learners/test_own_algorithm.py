"""A user's class is described in this process here. tests/rollcast runs such classes."""

import re
import shutil

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from rollcast import settings
from rollcast.learners.training.metrics import LearnerMetrics
from rollcast.learners.training.updates import UpdateInfo
from rollcast.learners.user_algorithms.building import PlainAttributes
from rollcast.learners.user_algorithms.declaration import declaration_of_class, find_algorithm
from rollcast.shared.config import layers
from rollcast.shared.config.algorithms import ALGORITHMS, architecture_for
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.networks.policy import PolicyNetwork, converted
from rollcast.shared.networks.weights import weights_of
from rollcast.shared.telemetry.meter import Meter
from rollcast.shared.telemetry.metrics import MAX_OWN_METRICS
from tests.lab import ROOT
from tests.learners.test_every_algorithm import Subject, describe

OWN = ROOT / "examples/own_dqn.py"
DQN = f"{OWN}:Dqn"
BOX = Box(-1, 1, (2,), np.float32)
CHOOSING = describe(BOX, Discrete(3))


def request(algo, *assignments, run_dir=None):
    return settings.request(
        None, settings.Flags(algo=algo, run_dir=run_dir, in_process=True), assignments
    )


def edited(folder, old, new, name="Own Algo.py"):
    assert old in OWN.read_text()
    (path := folder / name).write_text(OWN.read_text().replace(old, new))
    return f"{path}:Dqn"


@pytest.mark.parametrize("name", ALGORITHMS)
def test_the_table_has_what_the_built_in_classes_declare(name):
    path, settings_class, declaration = ALGORITHMS[name]
    assert find_algorithm(path).Settings is settings_class
    assert declaration_of_class(find_algorithm(path), path) == declaration


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_copy_of_a_built_in_file_trains_exactly_as_the_original(name, tmp_path):
    copy = shutil.copy(ROOT / f"learners/algorithms/{name}.py", tmp_path)
    own = request(f"{copy}:{ALGORITHMS[name].path.partition(':')[2]}").changes
    action = Discrete(2) if name == "dqn" else BOX
    built_in, copied = (
        Subject("both", name, action, seen=BOX),
        Subject("both", name, action, seen=BOX, **own),
    )
    assert type(copied.trainer.algorithm) is not type(built_in.trainer.algorithm)
    assert built_in.train(1).updates == copied.train(1).updates > 0
    assert torch.equal(built_in.state(), copied.state())


def test_its_settings_have_its_defaults_and_can_be_set_for_each_policy():
    config = request(DQN, "algo.epsilon=1e-1", "policies.red.algo.epsilon=0.5").config()
    assert (config.algo.epsilon, config.of("red").algo.epsilon) == (0.1, 0.5)
    assert (config.algo.batch_size, config.algo.gamma) == (32, 0.99)
    assert config.algorithm.settings == {"epsilon": "The share of actions that are random."}
    assert (config.algorithm.parts, config.init.hold_steps) == (("critic",), 0)
    assert layers.adopt(config.model_dump(), "stored") == config


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("algo.epsilom=0.1", "Unknown key algo.epsilom. Did you mean algo.epsilon?"),
        ("algo.epsilon=2", "algo.epsilon cannot be 2. It should be less than or equal to 1. (The"),
        ("algo.epsilon=true", "algo.epsilon cannot be True"),
        ("algo.batch_size=0", "algo.batch_size cannot be 0"),
        ("algo.clip=0.1", "algo.clip is a setting of ppo"),
        ("policies.red.algo.epsilon=2", "policies.red.algo.epsilon cannot be 2"),
        ("policies.red.algo.epsilom=0", "Did you mean epsilon?"),
    ],
)
def test_a_bad_setting_is_refused_by_name(assignment, message):
    with pytest.raises(UserError, match=re.escape(message)):
        request(DQN, assignment)


TARGET = "self.target = copy.deepcopy(self.policy)"
MISTAKES = [
    ("Dqn(Algorithm)", "Dqn", "must be a subclass of rollcast.algorithm.Algorithm"),
    ("import copy", "import kopy", "No module named 'kopy'"),
    ('data = "replay"', "", "does not declare `data`"),
    ('"replay"', '"rollouts"', "must extend OnPolicySettings"),
    ("def update_q", "def update", "no method update_q(self, batch)"),
    ("def update_targets(self)", "def update_policy(self, batch)", "would never be called"),
    ("(self, settings, architecture)", "(self, settings)", "must take (self, settings, archi"),
    ("super().__init__(settings)", "pass", "before Module.__init__() call"),
    ("settings.critic_lr", "settings.lr", "no attribute 'lr'"),
    ('"Discrete": QHead', '"Discrete": "gaussian"', "gaussian head cannot choose Discrete"),
    ('"Discrete": QHead', '"Box": "gaussian"', "no head for this environment's Discrete"),
    ("dim=1, keepdim=True", "dim=1", "its distribution's mode gave ((2,)"),
    (TARGET, "self.target = [copy.deepcopy(self.policy)]", "would lose self.target"),
    (TARGET, "self.mean = torch.zeros(3)", "would lose self.mean"),
    (TARGET, "self.adam = torch.optim.Optimizer.__new__(torch.optim.Adam)", "not one of torch's"),
    ("batch_size: int = 32", "defaults = {'replay.size': 9}", "Unknown key replay.size"),
]


@pytest.mark.parametrize(("old", "new", "message"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_a_mistake_in_the_file_is_named_with_its_line(old, new, message, tmp_path):
    with pytest.raises(UserError, match=re.escape(message)) as caught:
        request(edited(tmp_path, old, new)).fitted(
            Spec(policies={"default": CHOOSING}), has_gpu=False
        )
    assert re.search(r"Own Algo\.py:\d+\)", str(caught.value))


def test_a_change_to_the_other_part_is_refused_since_the_split_would_lose_it(tmp_path):
    source = (ROOT / "learners/algorithms/td3.py").read_text()
    source = source.replace(', "target_policy"]', "]")
    (path := tmp_path / "ddpg.py").write_text(
        source.replace('Part("policy")', 'Part("policy", "target_policy")')
    )
    subject = Subject("both", "td3", BOX, seen=BOX, **request(f"{path}:Td3").changes)
    with pytest.raises(UserError, match="update_targets changes target_policy, which is not in"):
        subject.train(1)


def test_a_loss_that_reaches_no_weight_of_its_optimiser_is_refused():
    td3 = Subject("both", "td3", BOX, seen=BOX).trainer.algorithm
    with pytest.raises(ValueError, match="depends on none of the weights"):
        td3.policy_optimizer.minimize(next(td3.critic.parameters()).sum())


def test_a_shield_needs_a_twin_critic():
    with pytest.raises(UserError, match=r"TwinCritic called self\.critic"):
        request(DQN, "calf.nominal=a.py:b").fitted(
            Spec(policies={"default": CHOOSING}), has_gpu=False
        )


def test_a_run_that_has_begun_may_change_its_settings_but_not_its_head(tmp_path):
    stored = request(DQN, "algo.epsilon=0.5").config()

    def continued(folder, old, new):
        (tmp_path / folder).mkdir()
        changes = request(edited(tmp_path / folder, old, new, OWN.name)).changes
        config = layers.resolve(layers.beneath(stored, changes), changes)
        layers.require_resumable(stored, config)
        return config.algo.model_extra

    assert continued("moved", "import copy", "import copy") == {"epsilon": 0.5}
    assert continued("renamed", "    epsilon: float", "    noisy: float") == {"noisy": 0.3}
    with pytest.raises(UserError, match=r"the heads of .* cannot change"):
        continued("other", ": QHead", ': "categorical"')


def test_a_class_from_a_function_can_be_used_only_in_process():
    class Local(find_algorithm(DQN)):
        pass

    assert find_algorithm(request(Local).config().algo.name) is Local
    with pytest.raises(UserError, match="with in_process=True"):
        settings.request(None, settings.Flags(algo=Local), [])


def test_its_head_takes_over_the_choices_of_a_built_in_one():
    theirs = architecture_for(layers.resolve({"algo.name": "sac"}).algo, CHOOSING)
    earlier = PolicyNetwork(theirs)
    artefact = Artefact(version=0, architecture=theirs, tensors=weights_of(earlier))
    ours = converted(artefact, architecture_for(request(DQN).config().algo, CHOOSING))
    seen = {"observation": torch.linspace(-9, 9, 64).reshape(32, 2)}
    assert torch.equal(ours(seen)[0].q, earlier(seen)[0].logits.squeeze(1))


def test_a_plain_counter_is_warned_of_once(caplog):
    algorithm = torch.nn.Module()
    algorithm.updates = 0
    plain = PlainAttributes(algorithm)
    for algorithm.updates in range(3):
        plain.warn_of_changes()
    assert caplog.text.count("updates changes in training") == 1


def test_own_metrics_are_one_bounded_family():
    meter = Meter()
    names = ["entropy", "cpu_seconds", "a\nb" * 40, *map(str, range(100))]
    info = UpdateInfo(metrics=dict.fromkeys(names, torch.tensor([1, 2])))
    LearnerMetrics(meter, "default", CHOOSING).report(info, 1)
    own = {each.label: each.value for each in meter.samples() if each.name == "algorithm"}
    assert (len(own), own["cpu_seconds"], "entropy" in own) == (MAX_OWN_METRICS, 1.5, False)
