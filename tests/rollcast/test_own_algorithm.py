"""`--algo file.py:NAME`, through real roles."""

import json
import re
import shutil
import urllib.request
from pathlib import Path

from rollcast import load_policy
from tests.lab import ROOT, free_port, names, until

OWN = ROOT / "examples/own_dqn.py"
BANDIT = """
import gymnasium, numpy as np

class Bandit(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), float(action == 2), True, False, {}
"""


def bandit(lab):
    (lab.folder / "bandit.py").write_text(BANDIT)
    return "bandit.py:Bandit"


def test_a_single_part_is_trained_by_the_critic_learner_while_the_policy_learner_idles(lab):
    (lab.folder / "My Code").mkdir()
    shutil.copy(OWN, lab.folder / "My Code/Mine.py")
    http, own = f"127.0.0.1:{free_port()}", {"algo.epsilon": 0.25}
    broker = lab.broker(
        bandit(lab), 400, own, "--algo=My Code/Mine.py:Dqn", f"--http={http}", "--linger=60"
    )
    assert "libtorch" not in Path(f"/proc/{broker.pid}/maps").read_text()
    idle = lab.member("learner", "policy", cwd="/")
    idle.says("nothing to do")
    assert lab.status().reason == "for a critic learner, an actor"
    for member in (lab.member("learner", "critic", cwd="/"), lab.member("actor", cwd="/"), idle):
        member.ends_with(0)

    with urllib.request.urlopen(f"http://{http}/metrics") as answer:
        page = answer.read().decode()
    assert re.search(r'rollcast_role_missing{role="policy",\S* 0', page)
    assert "rollcast_policy_updates" not in page
    until(lambda: any(row["metric"] == "epsilon" for row in lab.table("metrics.csv")))
    broker.terminate()
    broker.ends_with(0)
    assert lab.last_metric("epsilon") == 0.25
    assert load_policy(lab.run_dir).act([0.0]) == 2

    shutil.rmtree(lab.folder / "My Code")
    assert json.loads(lab.call("status", lab.run_dir, "--json"))["updates"] == {"critic": 300}
    assert "Dqn" in lab.call("compare", lab.run_dir)


def test_an_exception_in_an_update_fails_the_run_at_once_and_names_its_line(lab):
    source = OWN.read_text().replace("self.record(epsilon=self.settings.epsilon)", "1 / 0")
    (lab.folder / "mine.py").write_text(source)
    line = source[: source.index("1 / 0")].count("\n") + 1
    training = lab.train(bandit(lab), 400, None, "--algo=mine.py:Dqn", "--actors=1")
    assert "policy" not in names(lab.when(lambda status: "critic" in names(status)))
    said = " ".join(training.ends_with(1).split())
    assert f"mine.py:{line}) raised ZeroDivisionError" in said
    assert "Restarting" not in said


COUNTED = """
import gc, pathlib, weakref
from rollcast.learners.algorithms.dqn import Dqn

gc.disable()  # as good as so in a long run, whose oldest objects are seldom looked at
ALIVE = weakref.WeakSet()

class Counted(Dqn):
    def update_targets(self):
        if self not in ALIVE:
            ALIVE.add(self)
            with pathlib.Path(__file__).with_name("alive").open("a") as file:
                file.write(str(len(ALIVE)))
"""


def test_a_learner_lets_go_of_its_old_networks_when_it_reconnects(lab):
    (lab.folder / "counted.py").write_text(COUNTED)
    (alive := lab.folder / "alive").touch()
    lab.train(bandit(lab), 1_000_000, None, "--algo=counted.py:Counted", "--actors=1")
    for connections in (1, 2, 3):
        until(lambda count=connections: len(alive.read_text()) >= count)
        lab.signal("broker")
    until(lambda: len(alive.read_text()) >= 4)
    assert max(map(int, alive.read_text())) <= 2  # itself, and the one just before


def test_a_misspelt_setting_is_refused_before_anything_is_written(lab):
    flags = f"--algo={OWN}:Dqn", "--set=algo.epsilom=0", f"--run-dir={lab.run_dir}"
    assert "Did you mean algo.epsilon?" in lab.run("broker", *flags, code=2)
    assert not lab.run_dir.exists()
