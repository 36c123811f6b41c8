"""A run in process is ordinary code on the caller's thread, and leaves the caller as it was."""

import asyncio
import json
import logging
import os
import random
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import rollcast
from rollcast.dashboard.run_source import RunSource
from rollcast.shared.storage.run_directory import RunDirectory
from tests import envs
from tests.lab import PATIENCE, USERS_CODE, sets
from tests.rollcast.launch.in_process.runs import EVALUATED, OFF_POLICY, status, train

ASKS = """
from tests.envs import Counter

class Asks(Counter):
    def step(self, action):
        if tuple(self._state) == (2, 1):
            secret = 6 * 7
            {}
        return super().step(action)
"""
ENCODER = """
import os, signal
from torch import nn

class Encoder(nn.Module):
    calls = 0

    def __init__(self, shapes):
        super().__init__()
        self.linear = nn.Linear(2, 4)

    def forward(self, observation):
        Encoder.calls += 1
        if Encoder.calls == {}:
            {}
        return self.linear(observation)
"""


class Calls(envs.Counter):
    """Calls `then` in place of its step number `at`."""

    def __init__(self, at, then):
        super().__init__()
        self.at, self.then, self.steps, self.is_closed = at, then, 0, False

    def step(self, action):
        self.steps += 1
        if self.steps == self.at:
            self.then()
        return super().step(action)

    def close(self):
        self.is_closed = True


def checkpoint(run_dir):
    return RunDirectory(run_dir).checkpoints.latest()


def test_it_steps_on_the_callers_thread_with_no_socket_or_child(tmp_path):
    def look():
        me = psutil.Process()
        streams = sys.stdin, sys.stdout, sys.stderr
        seen.append((threading.get_ident(), me.children(), me.net_connections("all"), streams))

    seen = []
    look()
    train(tmp_path, Calls(60, look))
    assert seen[0] == seen[1]


def test_the_caller_is_left_as_it_was_and_may_have_an_event_loop(tmp_path):
    def runs_open_files():
        return [file.path for file in psutil.Process().open_files() if str(tmp_path) in file.path]

    def state():
        log = logging.getLogger("rollcast")
        return [
            (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
            (torch.get_num_threads(), sys.float_info.min / 2, torch.is_grad_enabled()),
            (log.level, log.propagate, list(log.handlers), signal.getsignal(signal.SIGINT)),
            (list(sys.path), Path.cwd(), runs_open_files(), "mine" in sys.modules),
        ]

    async def cell():
        before = state()
        for steps in (50, 60):
            train(tmp_path / "run", f"{tmp_path}/mine.py:Counter", steps)
        assert state() == before

    (tmp_path / "mine.py").write_text("from tests.envs import Counter")
    with torch.no_grad():
        asyncio.run(cell())
    assert status(tmp_path / "run").updates["critic"] == 10


@pytest.mark.parametrize("kind", [KeyError, OSError, StopIteration])
def test_an_environments_exception_reaches_the_caller_after_a_checkpoint(tmp_path, kind):
    def fail():
        raise kind("mine")

    env = Calls(75, fail)
    with pytest.raises(kind, match="mine") as raised:
        train(tmp_path, lambda: env)
    assert traceback.extract_tb(raised.tb)[-1].name == "fail"
    assert env.is_closed
    assert (status(tmp_path).state, status(tmp_path).env_steps) == ("failed", 74)
    assert checkpoint(tmp_path).policies["default"].progress["critic"].updates == 16


@pytest.mark.parametrize("call", [1, 60], ids=["as it is built", "in an update"])
def test_an_encoders_exception_reaches_the_caller(tmp_path, call):
    (tmp_path / "fails.py").write_text(ENCODER.format(call, "1 / 0"))
    settings = {"algo.encoder": f"{tmp_path}/fails.py:Encoder"}
    with pytest.raises(ZeroDivisionError) as raised:
        train(tmp_path / "run", envs.Counter, 200, settings)
    assert traceback.extract_tb(raised.tb)[-1].name == "forward"
    assert status(tmp_path / "run").state == "failed"


def test_a_mistake_in_an_environment_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(rollcast.UserError, match="old Gym API"):
        train(tmp_path / "run", envs.OldReset)
    assert not (tmp_path / "run").exists()


def test_ctrl_c_breaks_into_a_stuck_step_and_the_same_call_goes_on(tmp_path):
    def hang():
        signal.raise_signal(signal.SIGINT)
        time.sleep(PATIENCE)

    env = Calls(75, hang)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, env)
    assert (status(tmp_path).state, status(tmp_path).env_steps) == ("stopped", 74)
    train(tmp_path, env)
    assert (status(tmp_path).state, status(tmp_path).updates["critic"]) == ("finished", 30)


def test_ctrl_c_waits_for_an_update_to_end(tmp_path):
    (tmp_path / "stops.py").write_text(ENCODER.format(10, "signal.raise_signal(signal.SIGINT)"))
    run = tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        train(run, envs.Counter, 200, {"algo.encoder": f"{tmp_path}/stops.py:Encoder"})
    saved = checkpoint(run).policies["default"].progress
    assert status(run).updates == {part: own.updates for part, own in saved.items()}
    assert status(run).updates == {"critic": 8, "policy": 8}


def test_the_command_has_a_debugger_and_input_and_stops_in_order_on_sigterm(lab):
    line = (
        "breakpoint()\n            print('heard', input()); __import__('signal').raise_signal(15)"
    )
    (lab.folder / "asks.py").write_text(ASKS.format(line))
    command = [sys.executable, "-m", "rollcast", "train", "--env=asks.py:Asks", "--run-dir=run"]
    done = subprocess.run(
        [*command, "--in-process", *sets(OFF_POLICY)],
        input="p secret\nc\nhello\n",
        cwd=lab.folder,
        env=os.environ | {"PYTHONPATH": str(USERS_CODE.parent.parent), "PYTHONBREAKPOINT": ""},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=True,
    )
    assert "(Pdb) 42" in done.stdout
    assert "heard hello" in done.stdout
    assert "The run has stopped at 6 steps" in done.stdout


@pytest.mark.parametrize("line", ["breakpoint()", "input()", "import pdb; pdb.set_trace()"])
def test_elsewhere_asking_for_a_terminal_points_to_in_process(lab, monkeypatch, line):
    monkeypatch.syspath_prepend(USERS_CODE.parent.parent)
    (lab.folder / "asks.py").write_text(ASKS.format(line))
    said = lab.call("eval", "--env=asks.py:Asks", f"--scripted={USERS_CODE}:Countdown", code=2)
    assert "--in-process" in said


def test_other_commands_read_a_live_run_and_cannot_steer_it(lab):
    def look():
        source = RunSource(RunDirectory(lab.run_dir), None, None)
        seen["page"], seen["charts"] = asyncio.run(source.summary()), asyncio.run(source.history())
        seen["status"] = json.loads(lab.call("status", "run", "--json"))
        seen["replay"] = rollcast.read_replay(lab.run_dir)
        seen["policy"] = rollcast.load_policy(lab.run_dir)
        for words in (["stop"], ["pause"], ["scale", "--actors=2"]):
            assert f"in process (pid {os.getpid()})" in lab.call(*words, "run", code=2)

    seen = {}
    train(lab.run_dir, Calls(110, look), 120, EVALUATED)
    assert seen["status"]["state"] == seen["page"].state == "running"
    assert seen["page"].broker == "in process"
    assert {series.kind for series in seen["charts"].series} >= {"return", "evaluation"}
    assert len(seen["replay"]["reward"]) > 50
    phases = {row["phase"] for row in json.loads(lab.call("profile", "run", "--json"))["phases"]}
    assert phases >= {"step_env", "train_critic", "store_chunk"}
    assert "SAC" in lab.call("compare", "run")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--bind=tcp://127.0.0.1:0"], "cannot have --bind"),
        (["--on=ray"], "cannot have --on ray"),
        (["--keys=keys"], "cannot have --keys"),
        (["--http=127.0.0.1:0"], "metrics.csv"),
        (["--dashboard=127.0.0.1:0"], "rollcast dashboard RUN_DIR"),
        (["browser-example"], "cannot train in process"),
        (["hillclimb-android"], "cannot train in process"),
    ],
)
def test_what_needs_a_socket_is_refused(lab, flags, message):
    assert message in lab.call("train", "--in-process", "--run-dir=run", *flags, code=2)
    assert not lab.run_dir.exists()
