"""`rollcast train` from start to finish, and what it leaves behind."""

import json
import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest

import rollcast
from rollcast.launch.health import MAX_DEATHS_WITHOUT_PROGRESS
from tests.lab import ENVS, SMALL, Lab, names, sets, until

LONG = 1_000_000


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("un dossier é")) as lab:
        settings = {"eval.interval": 200, "eval.episodes": 2, "algo.updates_per_step": 0.5}
        process = lab.train("OddInfo", 503, settings | {"algo.n_step": 3, "algo.gamma": 0.5})
        lab.members = lab.when(lambda status: len(status.members) == 6).members
        lab.output = process.ends_with(0)
        lab.left_over = lab.living()
        yield lab


@pytest.mark.xdist_group("finished")
class TestAFinishedRun:
    def test_each_role_had_a_process_of_its_own_and_none_is_left(self, finished):
        roles = sorted(member.role for member in finished.members)
        assert roles == ["actor", "actor", "broker", "critic", "evaluator", "policy"]
        assert len({member.pid for member in finished.members}) == 6
        assert {member.role for member in finished.members if member.device} == {"critic", "policy"}
        assert finished.left_over == []

    def test_the_steps_and_the_ratio_are_exact(self, finished):
        status = finished.json("status", finished.run_dir, "--json")
        expected = {
            "state": "finished",
            "env_steps": 503,
            "replay_size": 503,
            "updates": {"critic": 201, "policy": 201},
            "duplicates": 0,
            "dropped": 0,
            "rejected": 0,
            "members": [],
        }
        assert {key: status[key] for key in expected} == expected

    def test_it_shows_plain_progress_and_ends_with_the_score_curve_and_policy(self, finished):
        assert "\x1b" not in finished.output
        assert re.search(r"/503 steps.*steps/s.*updates/s", finished.output)
        assert "5 ± 0 over 2 evaluation episodes, at 503 steps" in finished.output
        paths = dict(re.findall(r"^(Curve|Policy) +(.*)$", finished.output, re.MULTILINE))
        assert (finished.folder / paths["Curve"]).read_bytes().startswith(b"\x89PNG")
        assert (finished.folder / paths["Policy"]).is_file()

    def test_its_directory_holds_the_config_logs_episodes_and_metrics(self, finished):
        stored = json.loads((finished.run_dir / "config.json").read_text())
        assert stored == finished.json("config", f"--run-dir={finished.run_dir}")
        for member in finished.members:
            assert (
                "The run has finished" in (finished.run_dir / f"logs/{member.name}.log").read_text()
            )
        assert "own chatter" in (finished.run_dir / "logs/console.log").read_text()
        episodes = finished.table("episodes.csv")
        assert len(episodes) == finished.status().episodes >= 99
        expected = {"return": "5.0", "length": "5", "ending": "truncated", "info.distance": "2.5"}
        assert all(row.items() >= expected.items() for row in episodes)
        assert finished.last_metric("env_steps") == 503
        assert finished.last_metric("critic_loss") > 0

    def test_its_last_metrics_have_each_actors_last_counts(self, finished):
        rows = [row for row in finished.table("metrics.csv") if row["metric"] == "actor_steps"]
        assert sum({row["member"]: float(row["value"]) for row in rows}.values()) == 503

    def test_its_replay_has_n_step_returns_in_the_environments_units(self, finished):
        replay = rollcast.read_replay(finished.run_dir)
        two_left = (replay["observation"][:, 1] == 3) & (replay["next_observation"][:, 1] == 5)
        assert set(zip(replay["reward"][two_left], replay["discount"][two_left], strict=True)) == {
            (1.5, 0.25)
        }
        assert (replay["observation"][:, 0] == replay["next_observation"][:, 0]).all()
        assert (replay["action"].shape, replay["action"].dtype) == ((503, 1), np.float32)

    def test_eval_prints_one_json_object_whatever_the_environment_prints(self, finished):
        command = [sys.executable, "-m", "rollcast", "eval", finished.run_dir, "--json"]
        flags = ["--episodes=3", "--checkpoint=best"]
        scored = json.loads(subprocess.check_output([*command, *flags]))
        assert scored.items() >= {"mean_return": 5, "std_return": 0, "returns": [5, 5, 5]}.items()

    def test_the_same_command_again_has_nothing_to_do(self, finished):
        assert "has finished at 503 steps" in finished.call(
            "train", f"--run-dir={finished.run_dir}"
        )

    @pytest.mark.parametrize(
        ("flag", "message"),
        [
            ("--set=algo.hidden=[8]", "algo.hidden"),
            ("--algo=td3", "algo.name cannot change"),
            ("--set=env.frame_stack=2", "env.frame_stack is 2, not 1"),
            ("--env=Pendulum-v1", "observation space has shape"),
        ],
    )
    def test_a_changed_network_or_space_is_refused_and_nothing_changes(
        self, finished, flag, message
    ):
        before = (finished.run_dir / "config.json").read_text()
        assert message in finished.call("train", f"--run-dir={finished.run_dir}", flag, code=2)
        assert (finished.run_dir / "config.json").read_text() == before

    def test_a_copy_with_a_torn_log_and_checkpoint_goes_on_with_more_steps(self, finished, lab):
        shutil.copytree(finished.run_dir, lab.run_dir)
        with max((lab.run_dir / "replay").iterdir()).open("ab") as log:
            log.write(b"half an entry")
        newest = max((lab.run_dir / "checkpoints").glob("0*"))
        newest.write_bytes(newest.read_bytes()[:-100])

        output = lab.run(
            "train", f"--run-dir={lab.run_dir}", "--steps=6e2", "--set=algo.critic_lr=0.01"
        )
        assert "algo.critic_lr from 0.001 to 0.01" in output
        assert ".log is damaged" in output
        assert ".safetensors is damaged" in output
        assert (
            "from its state after bundle"
            in (lab.run_dir / "logs/critic.log").read_text().split("Joined")[-1]
        )
        status = lab.status()
        assert (status.env_steps, status.replay_size, status.updates["policy"]) == (600, 600, 250)
        assert finished.status().env_steps == 503


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set=algo.gama=1"], "Did you mean algo.gamma?"),
        (["--env=Pendulun-v1"], "Did you mean Pendulum-v1?"),
        (["--env=CartPole-v1", "--set=algo.noise=ou"], "cannot be added to Discrete"),
        (["--set=env.kwargs.gravity=1"], "env.kwargs"),
        (["--set=replay.capacity=1e13"], "bytes of memory"),
        (["--set=algo.target_entropy=5"], "reaches 0.693"),
        (["--set=algo.hidden=[8192, 8192]"], "algo.hidden: one layer"),
        ([f"--env=/nowhere/{ENVS.name}:Counter"], "no file /nowhere/envs.py"),
        (["--http=9100"], "HOST:PORT"),
        (["pendulun"], "Did you mean pendulum?"),
        (["missing.toml"], "missing.toml"),
    ],
)
def test_a_mistake_gets_one_message_before_anything_is_made(lab, flags, message):
    shutil.copy(ENVS, lab.folder)
    children = psutil.Process().children()
    output = lab.call("train", *flags, code=2)
    assert message in output
    assert output.count("Error:") == 1 + ("TypeError:" in output)
    assert "Traceback" not in output
    assert not (lab.folder / "runs").exists()
    assert psutil.Process().children() == children


def test_a_mistake_that_only_a_role_can_see_ends_the_run_the_same_way(lab):
    output = lab.train("OldStep", LONG).ends_with(2)
    assert "old Gym API" in output
    assert "Traceback" not in output
    assert lab.living() == []


def test_a_broker_that_cannot_start_ends_the_run_with_its_own_message(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        http = f"--http=127.0.0.1:{taken.getsockname()[1]}"
        assert "Error: --http: cannot listen" in lab.train("Counter", LONG, {}, http).ends_with(2)
    assert lab.status().state_in_words().startswith("failed: --http: cannot listen")


def test_ctrl_c_on_a_terminal_checkpoints_and_leaves_no_process(lab):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "rollcast", "train", f"--run-dir={lab.run_dir}", *sets(SMALL)]
    # `setsid --ctty` makes it the terminal's foreground job, so the terminal sends the signal.
    script = f'exec "$@" <{os.ttyname(theirs)} >{os.ttyname(theirs)} 2>&1'
    train = lab.spawn("sh", "-c", script, "sh", "env", "TERM=xterm", "setsid", "--ctty", *command)
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        try:
            screen.extend(os.read(ours, 1 << 16))
        except BlockingIOError:
            return text in screen
        return shows(text)

    until(lambda: shows(b" left"))
    os.write(ours, b"\x03")
    until(lambda: shows(b"The run has stopped"))
    train.ends_with(130)
    assert lab.living() == []
    assert b"\x1b[2K" in screen  # it redraws in place
    assert b"Traceback" not in screen
    status = lab.status()
    newest = max((lab.run_dir / "checkpoints").glob("0*"))
    assert (status.state, int(newest.stem)) == ("stopped", status.weights_version)
    os.close(ours)
    os.close(theirs)


def test_nothing_outlives_a_killed_launcher_not_even_a_frozen_role_or_a_hung_environment(lab):
    marker = lab.folder / "hung"
    train = lab.train(
        "Faulty", LONG, {"env.kwargs.fault": "hang", "env.kwargs.marker": str(marker)}
    )
    until(marker.exists)
    lab.signal("critic", signal.SIGSTOP)
    train.kill()
    until(lambda: not lab.living())
    assert lab.status().state == "stopped"


def test_pause_resume_and_stop_steer_a_live_run(lab):
    train = lab.train("Counter", LONG)
    lab.when(lambda status: status.updates["policy"] > 0)
    assert "paused" in lab.call("pause", lab.run_dir)
    lab.signal("broker")

    def is_still(status):
        actors = [member for member in status.members if member.role == "actor"]
        saved = max((lab.run_dir / "checkpoints").glob("0*"), default=lab.folder).stem
        return (
            len(names(status)) >= 5
            and saved == f"{status.weights_version:012}"
            and all(actor.weights_version == status.weights_version for actor in actors)
        )

    train.says("Restarting")
    paused = lab.when(is_still)
    lab.member("actor", "--name=late")  # it gets the weights though nothing is being published
    later = lab.when(lambda status: "late" in names(status) and is_still(status))
    assert (later.state, later.env_steps, later.updates) == (
        "paused",
        paused.env_steps,
        paused.updates,
    )

    lab.call("resume", lab.run_dir)
    lab.when(lambda status: status.env_steps > paused.env_steps)
    lab.signal("broker")  # the launcher's lock covers the gap before the next one
    assert "stopped" in lab.call("stop", lab.run_dir)
    train.ends_with(0)
    until(lambda: not lab.living())


def test_a_role_that_keeps_crashing_fails_the_run_with_the_cause(lab):
    (lab.folder / "fatal.py").write_text(
        "import os, signal, gymnasium, psutil\n"
        "class Fatal(gymnasium.Wrapper):\n"
        "    def __init__(self): super().__init__(gymnasium.make('Pendulum-v1'))\n"
        "    def step(self, _):\n"
        "        psutil.Process().parents()[1].send_signal(signal.SIGSEGV); os._exit(0)\n"
    )
    output = lab.train("fatal.py:Fatal", LONG, {"actors.count": 1}).ends_with(1)
    assert re.search(r"actor-0 died 6 times in a row.*SIGSEGV", output)
    assert lab.status().state == "failed"
    assert lab.living() == []


def test_roles_that_are_killed_as_soon_as_they_have_worked_are_not_in_a_crash_loop(lab):
    train = lab.train("Counter", LONG, {"actors.count": 1})
    console = lab.run_dir / "logs/console.log"
    until(console.exists)

    def kill_after_progress(name, life):
        until(lambda: len(re.findall(rf"{name} \| .* At work", console.read_text())) == life)
        lab.signal(name)

    for name in ("actor-0", "critic"):
        for life in range(1, MAX_DEATHS_WITHOUT_PROGRESS + 2):
            kill_after_progress(name, life)
    before = lab.when(lambda status: status.state == "running")
    lab.when(lambda status: status.updates["critic"] > before.updates["critic"])
    assert train.poll() is None


def test_the_python_api_trains_a_module_beside_the_script_from_inside_an_event_loop(lab):
    (lab.folder / "project").mkdir()
    shutil.copy(ENVS, lab.folder / "project" / "my_envs.py")
    (lab.folder / "project" / "script.py").write_text(
        "import asyncio, rollcast\n"
        "async def notebook():\n"
        f"    return rollcast.train({SMALL}, env='my_envs:counters', steps=150, actors=1,\n"
        "                          overrides={'actors.envs': 3}, quiet=True)\n"
        "run_dir = asyncio.run(notebook())\n"
        "print(run_dir.parent, rollcast.load_policy(run_dir).act([0, 0]).shape,\n"
        "      150 <= len(rollcast.read_replay(run_dir)['reward']) < 153)\n"
    )
    assert lab.spawn(sys.executable, "project/script.py").ends_with(0) == "runs (1,) True\n"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "rollcast", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "pydantic", "zmq", "numba", "pygame", "cv2"}
