"""deploy/keeper.sh, over the services that compose finds, with a stand-in for Docker."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.deploy.compose import DEPLOY, services
from tests.lab import until

ROLES = {"broker", "critic", "policy", "actor", "evaluator"}
DEVICES = ["redroid-0", "redroid-1"]


class Host:
    def __init__(self, lab):
        self._lab, self._folder = lab, lab.folder / "engine"
        self._services = services("compose.android.yaml")
        self._folder.mkdir()
        (self._folder / "calls").touch()
        stand_in = Path(__file__).with_name("docker_stand_in.py")
        (self._folder / "docker").write_text(
            f'#!/bin/sh\nexec {sys.executable} -IS {stand_in} "$@"'
        )
        (self._folder / "docker").chmod(0o755)
        self.set(self._services, status="running")
        self.set(["keys"], status="exited")
        self._start_keeper()

    def set(self, names, status, health="healthy"):
        for name in names:
            own = {"project": "rollcast", "oneoff": "False", "service": name}
            labels = [f"com.docker.compose.{key}={value}" for key, value in own.items()]
            labels += self._services[name].get("labels", {})
            container = {"labels": labels, "status": status, "health": health}
            (draft := self._folder / "new").write_text(json.dumps(container))
            draft.replace(self._folder / f"{name}.json")

    def has_noted(self, holds):
        notes = self._lab.folder / "running"
        until(lambda: notes.exists() and holds(set(notes.read_text().split())))

    def reboot(self):
        """Docker itself starts only those that restart unless they are stopped."""
        self._keeper.terminate()
        self._keeper.wait()
        down = [n for n, own in self._services.items() if own.get("restart") != "unless-stopped"]
        self.set(down, status="exited")
        self._start_keeper()

    def calls(self, count):
        until(lambda: (self._folder / "calls").read_text().count("\n") >= count)
        return (self._folder / "calls").read_text().splitlines()

    def _start_keeper(self):
        variables = self._services["keeper"]["environment"] | {"INTERVAL": "0.2"}
        variables |= {"ENGINE": str(self._folder), "PATH": f"{self._folder}:{os.defpath}"}
        command = ["sh", DEPLOY / "keeper.sh", self._lab.folder / "running"]
        self._keeper = self._lab.spawn(*command, variables=variables)


@pytest.fixture
def host(lab):
    host = Host(lab)
    host.has_noted(lambda running: running >= ROLES)
    return host


def test_an_unfinished_run_comes_back_after_its_devices_have_booted_in_turn(host, lab):
    (lab.folder / "engine" / "critic.not-ready").touch()
    host.reboot()
    calls = host.calls(len(DEVICES) + len(ROLES))
    assert calls[:2] == [f"start {name}" for name in DEVICES]
    assert set(calls[2:]) == {f"start {name}" for name in ROLES}


def test_a_finished_run_stays_down(host):
    host.set(ROLES, status="exited")
    host.has_noted(lambda running: not running & ROLES)
    host.reboot()
    host.set(["ws-scrcpy"], status="paused")  # so that its next note shows
    host.has_noted(lambda running: "ws-scrcpy" not in running)
    assert host.calls(2) == [f"start {name}" for name in DEVICES]


def test_a_hung_or_dead_device_is_restarted_and_no_other_container(host):
    host.set(["actor", "redroid-1"], status="running", health="unhealthy")
    assert host.calls(1) == ["restart redroid-1"]
    host.set(["redroid-0"], status="exited")
    assert host.calls(2) == ["restart redroid-1", "start redroid-0"]
