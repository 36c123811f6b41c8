"""The units: checked by systemd's own tools, and then acted out without a service manager."""

import re
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import psutil
import pytest

from rollcast.launch.spawner import ACTOR_PARTING_SECONDS
from tests.deploy.sandbox import fetched, sandboxed, write_project
from tests.lab import PATIENCE, ROOT, require_program

UNITS = ROOT / "deploy" / "systemd"
NODE_EXPORTERS_PORT = 9100
SERVICES = sorted(path.name for path in UNITS.glob("*.service"))


def analyze(*arguments):
    require_program("systemd-analyze")
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


@pytest.mark.parametrize("unit", ["rollcast.target", *SERVICES])
def test_systemd_accepts_each_unit_and_finds_it_hardened(unit):
    analyze("verify", "--recursive-errors=no", "--man=no", UNITS / unit)
    if unit in SERVICES:
        analyze("security", "--offline=true", "--threshold=25", UNITS / unit)


@pytest.mark.parametrize("unit", ["rollcast-actor@.service", "rollcast-evaluator.service"])
def test_a_unit_lets_its_environment_close(unit):
    settings = dict(re.findall(r"^(\w+)=(.*)", (UNITS / unit).read_text(), re.M))
    assert settings["KillMode"] == "mixed"
    assert float(settings["TimeoutStopSec"]) > ACTOR_PARTING_SECONDS


def test_learners_and_actors_share_a_slice_in_which_learners_weigh_less():
    require_program("systemd-analyze")
    found = {}
    for unit in ("rollcast-learner@.service", "rollcast-actor@.service"):
        command = ["systemd-analyze", "verify", "--recursive-errors=no", "--man=no", UNITS / unit]
        dump = subprocess.check_output(command, env={"SYSTEMD_LOG_LEVEL": "debug"}, text=True)
        found[unit] = dict(re.findall(r"^\s*(Slice|CPUWeight): (\S+)", dump, re.M))
    learner, actor = found.values()
    assert learner == {"Slice": actor["Slice"], "CPUWeight": "20"}


@pytest.mark.parametrize("unit", ["rollcast-learner@.service", "rollcast-broker.service"])
def test_the_gpus_device_files_are_made_before_a_unit_looks_for_them(unit):
    text = (UNITS / unit).read_text()
    for relation in ("Wants", "After"):
        assert re.search(rf"^{relation}=.*rollcast-gpu.service", text, re.M)
    assert "\nPrivateDevices" not in text
    assert "ExecStart=-+/usr/bin/nvidia-modprobe" in (UNITS / "rollcast-gpu.service").read_text()


class Unit:
    """A service, started as its file and the drop-in describe it."""

    def __init__(self, lab, network, name):
        prefix, at, instance = name.partition("@")
        specifiers = {"i": instance, "l": "host", "d": "/run/credentials", "N": name}
        self.settings = defaultdict(list)
        for path in (UNITS / f"{prefix}{at}.service", *UNITS.glob("rollcast-.service.d/*.conf")):
            text = re.sub(r"%(\w)", lambda found: specifiers[found[1]], path.read_text())
            for key, value in re.findall(r"^(\w+)=(.*)", text.replace("\\\n", " "), re.M):
                self.settings[key].append(value)

        def here(path):
            return lab.folder / "root" / path.lstrip("-/")

        assignments = [word for line in self.settings["Environment"] for word in shlex.split(line)]
        assignments += here(*self.settings["EnvironmentFile"]).read_text().split()
        variables = dict(each.split("=", 1) for each in assignments)
        [line] = self.settings["ExecStart"]
        command = [re.sub(r"\$\{(\w+)\}", lambda v: variables[v[1]], word) for word in line.split()]

        mounts = [(Path(sys.executable).parent, "/opt/rollcast/bin", False)]
        if writable := self.settings["ReadWritePaths"]:
            mounts += [(here(path), path, True) for path in writable]
        else:  # only root can read the keys where they lie
            hidden = lab.folder / "etc" / name
            shutil.copytree(here("/etc/rollcast"), hidden, ignore=shutil.ignore_patterns("keys"))
            mounts.append((hidden, "/etc/rollcast", False))
        for folder in (f"/var/lib/{each}" for each in self.settings["StateDirectory"]):
            here(folder).mkdir(parents=True, exist_ok=True)
            mounts.append((here(folder), folder, True))
        mounts += [(here(path), path.lstrip("-"), False) for path in self.settings["ReadOnlyPaths"]]
        for credential, path in (each.split(":") for each in self.settings["LoadCredential"]):
            mounts.append((here(path), f"/run/credentials/{credential}", False))

        self._notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notices.settimeout(PATIENCE)
        if self.settings["Type"] == ["notify"]:
            self._notices.bind(str(lab.folder / secrets.token_hex(3)))
            mounts.append((self._notices.getsockname(), "/run/notify", True))
            variables["NOTIFY_SOCKET"] = "/run/notify"

        [cwd] = self.settings["WorkingDirectory"]
        words = sandboxed(lab, name.replace("@", "-"), mounts=mounts, variables=variables, cwd=cwd)
        self.process = lab.spawn(*network, *words, *command)

    def notifies(self, start):
        while not self._notices.recv(1024).decode().startswith(start):
            pass


def test_the_units_train_and_tell_systemd_how_they_are(lab, isolated):
    (lab.folder / "root/etc").mkdir(parents=True)
    write_project(lab.folder / "root/etc/rollcast")
    (lab.folder / "root/etc/rollcast/rollcast.env").write_text("ROLLCAST_RUN=mine\n")
    lab.run_dir = lab.folder / "root/var/lib/rollcast/mine"
    Unit(lab, isolated, "rollcast-keys").process.ends_with(0)

    lab.spawn(
        *isolated, sys.executable, "-m", "http.server", "--bind=127.0.0.1", NODE_EXPORTERS_PORT
    )

    # A member is ready without a broker, or it could not start before one on another host.
    evaluator = Unit(lab, isolated, "rollcast-evaluator")
    for notice in ("READY=1", "STATUS=Waiting for a broker", "WATCHDOG=1"):
        evaluator.notifies(notice)
    broker = Unit(lab, isolated, "rollcast-broker")
    broker.notifies("READY=1")
    evaluator.notifies("STATUS=In the run as evaluator")

    (dashboard := Unit(lab, isolated, "rollcast-dashboard")).notifies("READY=1")
    token = re.search(r"\?token=\S+", dashboard.process.output)[0]
    assert fetched(lab, isolated, f"http://127.0.0.1:8090/api/status{token}")["broker"] == "here"

    names = ("actor@1", "actor@2", "learner@critic", "learner@policy")
    members = [Unit(lab, isolated, f"rollcast-{name}") for name in names]
    for unit in members:
        unit.notifies("READY=1")
    for unit in (*members, evaluator, broker):
        unit.notifies("WATCHDOG=1")
        assert unit.settings["WatchdogSec"]
        assert unit.settings["Restart"] == ["on-failure"]
    for unit in (*members, evaluator):
        assert "The run has finished" in unit.process.ends_with(0)
    psutil.Process(broker.process.pid).children()[0].terminate()
    broker.process.ends_with(0)
    status = lab.status()
    assert status.state == "finished"
    # An actor that is slow to import torch may outlast its credit, and add a few steps.
    assert status.updates["critic"] == status.env_steps - 100 >= 300
    assert status.updates["policy"] == (status.updates["critic"] + 1) // 2
    assert {row["actor"] for row in lab.table("episodes.csv")} <= {"host-1", "host-2"}
