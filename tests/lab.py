"""Runs rollcast's real commands in a scratch folder, and leaves no process behind."""

import asyncio
import contextlib
import csv
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import rollcast
from rollcast import cli, control
from rollcast.shared.errors import RollcastError

ROOT = Path(__file__).parent.parent
ENVS = ROOT / "tests" / "envs.py"
GAMES = ROOT / "tests" / "games.py"
POLICY_ENVS = ROOT / "tests" / "policy_envs.py"
USERS_CODE = ROOT / "tests" / "users_code.py"
PATIENCE = 180  # seconds; only a failing test ever waits this long

SMALL = {  # with SAC, unless another algorithm is named
    "algo.hidden": [32, 32],
    "algo.batch_size": 32,
    "algo.warmup_steps": 100,
    "replay.capacity": 50_000,
    "eval.interval": 0,
}
SMALL_PPO = {"algo.hidden": [32, 32], "algo.rollout_steps": 256, "eval.interval": 0}


def sets(settings):
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def until(condition, what="the condition"):
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def require(is_there, what):
    """Skips for a user, and fails in CI."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require_program(name):
    require(shutil.which(name), f"the program {name}")


class Process(subprocess.Popen):
    def __init__(self, command, log, **options):
        self._log = log
        with log.open("wb") as file:
            super().__init__(command, stdout=file, stderr=file, stdin=subprocess.DEVNULL, **options)

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def ends_with(self, code):
        assert self.wait(PATIENCE) == code, self.output
        return self.output

    def says(self, text):
        until(lambda: self.poll() is not None or text in self.output, repr(text))
        assert text in self.output, self.output


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.run_dir = folder / "run"
        self._processes = []
        self._environment = os.environ | {"ROLLCAST_LAB": str(folder)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.living():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self._processes:
            process.wait()
            print(f"--- {process.args}\n{process.output[-3000:]}")

    def living(self):
        """Every process that descends from one started here, even by way of a dead parent."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("ROLLCAST_LAB") == str(self.folder):
                    found.append(process)
        return found

    def spawn(self, *command, variables=None, **options):
        log = self.folder / f"output-{len(self._processes)}.txt"
        options = {"cwd": self.folder, "env": self._environment | (variables or {})} | options
        self._processes.append(Process([str(word) for word in command], log, **options))
        return self._processes[-1]

    def start(self, *arguments, inside=(), **options):
        return self.spawn(*inside, sys.executable, "-P", "-m", "rollcast", *arguments, **options)

    def run(self, *arguments, code=0, **options):
        return self.start(*arguments, **options).ends_with(code)

    def call(self, *arguments, code=0):
        """In this process, for a command whose time would be mostly imports."""
        said = io.StringIO()
        assert self._main(arguments, said, said) == code, said.getvalue()
        return said.getvalue()

    def json(self, *arguments):
        answer, remarks = io.StringIO(), io.StringIO()
        assert self._main(arguments, answer, remarks) == 0, remarks.getvalue()
        return json.loads(answer.getvalue())

    def _main(self, arguments, stdout, stderr):
        with (
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
            pytest.raises(SystemExit) as exit_,
        ):
            _beside_any_event_loop(cli.main, [str(word) for word in arguments])
        return exit_.value.code or 0

    def train(self, env, steps, settings=None, *flags, command="train", base=SMALL, **options):
        flags = ("--algo=sac", *flags) if base is SMALL else flags
        flags = (f"--env={_id_of(env)}", f"--steps={steps}", f"--run-dir={self.run_dir}", *flags)
        return self.start(command, *flags, *sets(base | (settings or {})), **options)

    def learn(self, env, steps, settings=None, *, base=SMALL, **options):
        """In this process and from one seed, so that what is learnt does not depend on luck."""
        options = {"seed": 0, "in_process": True, "device": "cpu", "quiet": True} | options
        options = ({"algo": "sac"} if base is SMALL else {}) | options
        overrides = base | (settings or {})
        rollcast.train(
            env=_id_of(env), steps=steps, run_dir=self.run_dir, overrides=overrides, **options
        )

    def broker(self, env, steps, settings=None, *flags, **options):
        broker = self.train(env, steps, settings, *flags, command="broker", **options)
        broker.says("Listening on")
        return broker

    def member(self, *arguments, **options):
        return self.start(*arguments, f"--broker={self.run_dir}", **options)

    def status(self):
        try:
            return _beside_any_event_loop(asyncio.run, control.status(self.run_dir, None, None))
        except RollcastError:
            return None

    def when(self, condition):
        def look():
            status = self.status()
            if status and condition(status):
                return status
            assert any(each.poll() is None for each in self._processes), f"all ended at {status}"
            return None

        return until(look, "the run")

    def pid(self, name):
        members = self.when(lambda status: name in names(status)).members
        return next(member.pid for member in members if member.name == name)

    def signal(self, name, number=signal.SIGKILL):
        pid = self.pid(name)
        os.kill(pid, number)
        return pid

    def table(self, name):
        with (self.run_dir / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def last_metric(self, name):
        return [float(row["value"]) for row in self.table("metrics.csv") if row["metric"] == name][
            -1
        ]


def _id_of(env):
    """A name that is not a Gymnasium id is one of tests/envs.py."""
    return env if "-v" in env or ":" in env else f"{ENVS}:{env}"


def _beside_any_event_loop(function, *arguments):
    """Playwright keeps one running on the tests' own thread, the only one that can have signals."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _on_a_thread(function, *arguments)
    return function(*arguments)


def _on_a_thread(function, *arguments):
    with ThreadPoolExecutor() as thread:
        return thread.submit(function, *arguments).result()


def names(status):
    return {member.name for member in status.members}
