"""A run under a batch scheduler, on a terminal that goes away, and on other systems."""

import contextlib
import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest

from rollcast.shared.process import cores
from tests.lab import ENVS, PATIENCE, SMALL, sets

LONG = 1_000_000


def was_stopped_in_good_order(lab):
    status = lab.status()
    [latest, *_] = lab.run_dir.glob("checkpoints/[0-9]*")
    return status.state_in_words() == "stopped" and latest.exists() and not lab.living()


def test_a_warning_to_every_process_of_a_job_checkpoints_it(lab):
    train = lab.train("Counter", LONG, {}, "--actors=1")
    members = lab.when(lambda status: status.weights_version > 5).members
    [critic] = [psutil.Process(each.pid) for each in members if each.role == "critic"]
    others = [process for process in lab.living() if process != critic]
    critic.send_signal(signal.SIGUSR1)
    critic.wait(PATIENCE)  # it hears first, and is gone before the launcher hears
    for process in others:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGUSR1)
    assert "Restarting" not in train.ends_with(0)
    assert was_stopped_in_good_order(lab)


def test_a_script_that_trains_in_process_is_checkpointed_before_the_signal_ends_it(lab):
    call = f"rollcast.train(env='{ENVS}:Counter', algo='sac', steps={LONG}, overrides={SMALL}"
    script = lab.spawn(
        sys.executable, "-c", f"import rollcast; {call}, run_dir='run', in_process=True)"
    )
    lab.when(lambda status: status.weights_version > 5)
    script.send_signal(signal.SIGUSR1)
    script.ends_with(-signal.SIGUSR1)
    assert was_stopped_in_good_order(lab)


@pytest.mark.parametrize("make_ends", [pty.openpty, os.pipe])
def test_a_run_that_outlives_its_terminal_exits_0(lab, make_ends):
    ours, theirs = make_ends()
    flags = [f"--env={ENVS}:Counter", "--algo=sac", "--steps=300", "--run-dir=run", *sets(SMALL)]
    options = {"cwd": lab.folder, "stdout": theirs, "stderr": theirs, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "rollcast", "train", *flags], **options
    ) as train:
        os.close(theirs)
        os.read(ours, 1)
        os.close(ours)
        assert train.wait(PATIENCE) == 0
    assert lab.status().state == "finished"


AS_ON_A_MAC = """
import sys
if "rollcast.launch.fork_server" in sys.orig_argv:
    import rollcast.shared.process.lifecycle
    sys.platform = "darwin"
"""


def test_on_macos_each_role_is_a_new_interpreter(lab):
    (lab.folder / "sitecustomize.py").write_text(AS_ON_A_MAC)
    variables = {"PYTHONPATH": str(lab.folder)}
    train = lab.train("Counter", LONG, {}, "--actors=1", variables=variables)
    lab.when(lambda status: status.weights_version > 5)
    [critic] = (each for each in lab.living() if each.pid == lab.pid("critic"))
    assert critic.cmdline()[1:5] == ["-P", "-m", "rollcast", "learner"]
    assert not any("torch" in each.path for each in critic.parent().memory_maps())
    train.terminate()
    train.ends_with(0)


def test_without_affinity_the_cores_are_all_the_machines(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(os, "cpu_count", lambda: 10)
    assert cores.count() == 10
