"""`rollcast train --on ray`, in a network that holds nothing but the test's own cluster."""

import contextlib
import importlib.util
import json
import re
import signal
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.lab import ENVS, SMALL, require, sets, until


@pytest.fixture
def confined(lab, isolated):
    """Options for a process that uses Ray, which would otherwise call out and report usage."""
    require(importlib.util.find_spec("ray"), "the `ray` extra")
    (lab.folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as short:
        variables = {
            "HOME": str(lab.folder),
            "RAY_TMPDIR": short,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        yield {"inside": isolated, "variables": variables}


def node_of(pid):
    """The id of the Ray node that a process runs on, if it does."""
    for parent in psutil.Process(pid).parents():
        if parent.name() == "raylet":
            return re.search(r"--node_id=(\w+)", " ".join(parent.cmdline()))[1]
    return None


def test_a_run_is_scaled_and_finishes_although_a_node_with_actors_is_removed(lab, confined):
    script = Path(__file__).with_name("ray_nodes.py")
    nodes = lab.spawn(*confined["inside"], sys.executable, script, variables=confined["variables"])
    nodes.says("ready")
    head, second = (
        re.search(rf"^{name} (\S+)", nodes.output, re.M)[1] for name in ("head", "second")
    )

    def command(*arguments):
        return lab.run(arguments[0], lab.run_dir, *arguments[1:], **confined)

    def members(holds):
        def look():
            assert train.poll() is None, train.output
            status = json.loads(command("status", "--json"))
            pids = {each["name"]: each["pid"] for each in status["members"]}
            return holds(pids, status) and pids

        return until(look, "the members")

    flags = ["--on=ray", f"--ray-address={head}", "--actors=1"]
    train = lab.train("Counter", 1_500, {"env.kwargs.seconds": 0.02}, *flags, **confined)
    train.says("Training SAC")
    members(lambda _, status: status["updates"]["policy"] > 0)
    command("pause")  # so that the run outlasts what follows, however slow this machine is
    command("scale", "--actors=3")
    before = members(lambda pids, _: {"actor-1", "actor-2"} <= pids.keys())
    assert [name for name, pid in before.items() if not node_of(pid)] == ["broker"]
    command("scale", "--actors=2")
    before = members(lambda pids, _: "actor-2" not in pids)
    endpoint = json.loads((lab.run_dir / "broker.lock").read_text())["endpoint"]
    assert "pass --keys" in lab.run("status", f"--broker={endpoint}", code=2, **confined)

    lost = [name for name, pid in before.items() if node_of(pid) == second]
    assert any(name.startswith("actor") for name in lost)
    psutil.Process(before["critic"]).kill()
    command("resume")
    nodes.send_signal(signal.SIGUSR1)
    nodes.says("removed")
    command("pause")
    after = members(
        lambda pids, _: all(pids.get(n) not in (None, before[n]) for n in [*lost, "critic"])
    )
    assert second not in map(node_of, after.values())
    command("resume")

    assert "The run has finished" in train.ends_with(0)
    status = lab.status()
    assert status.env_steps >= 1_500
    assert status.updates["critic"] == status.updates["policy"] == status.env_steps - 100
    until(lambda: not any(map(psutil.pid_exists, after.values())), "the roles to be gone")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--on=ray", "--ray-address=127.0.0.1:1"], "No Ray cluster answers at 127.0.0.1:1"),
        (["--on=ray", "--ray-address=ray://127.0.0.1:1"], "takes the head's HOST:PORT"),
        (["--on=ray", "--bind=ipc://socket"], "--bind takes tcp://"),
        (["--ray-address=127.0.0.1:1"], "goes with --on ray"),
    ],
)
def test_a_mistake_is_named_before_anything_is_stored(lab, confined, flags, message):
    assert message in lab.train("Counter", 100, {}, *flags, **confined).ends_with(2)
    assert not lab.run_dir.exists()


def test_with_no_cluster_a_private_one_is_started_and_sigterm_ends_it_in_good_order(lab, confined):
    stale = Path(confined["variables"]["RAY_TMPDIR"], "ray", "ray_current_cluster")
    stale.parent.mkdir()
    stale.write_text("127.0.0.1:1")
    confined["inside"] = [*confined["inside"], "env", "--unset=OMP_NUM_THREADS"]
    train = lab.train("Counter", 1_000_000, {}, "--on=ray", "--actors=1", **confined)
    train.says("Starting a private Ray cluster")

    def learners():
        with contextlib.suppress(psutil.Error):
            return [each for each in lab.living() if "learner critic" in " ".join(each.cmdline())]

    assert "OMP_NUM_THREADS" not in until(learners)[0].environ()  # which Ray sets for its tasks
    train.terminate()
    assert "The run has stopped" in train.ends_with(0)
    until(lambda: not lab.living(), "every process to be gone")


def test_a_sweep_runs_as_tasks_on_the_cluster(lab, confined):
    flags = [f"--env={ENVS}:Counter", "--algo=sac", "--steps=200", "--seeds=1", "--out=sweep"]
    flags += ["--vary=env.kwargs.length=3,4", *sets(SMALL | {"eval.interval": 200})]
    sweep = lab.start("sweep", *flags, "--on=ray", **confined)

    def placed():
        assert sweep.poll() is None, sweep.output
        with contextlib.suppress(psutil.Error):
            runs = [each for each in lab.living() if "--in-process" in " ".join(each.cmdline())]
            return [node_of(each.pid) for each in runs]

    assert all(until(placed, "a run"))
    assert "trial-001 (env.kwargs.length=4), seed 0: 4" in sweep.ends_with(0)
    assert json.loads((lab.folder / "sweep/best.json").read_text())["env.kwargs.length"] == 4
    until(lambda: not lab.living(), "every process to be gone")
