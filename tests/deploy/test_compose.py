"""The compose files: read by compose itself, and then acted out without a container engine."""

import json
import re
import sys
from pathlib import Path

import pytest

from rollcast.shared.errors import UserError, extra
from tests.deploy.compose import DEPLOY, published, services
from tests.deploy.sandbox import PATH, fetched, sandboxed, write_project
from tests.lab import require_program, until

SOCKET = "/var/run/docker.sock"
ROLES = ("broker", "critic", "policy", "actor", "evaluator")


def test_every_lasting_service_is_checked_and_only_monitoring_restarts_for_ever():
    found = services()
    assert set(found) == {"keys", *ROLES, "dashboard", "keeper", "prometheus", "grafana"}
    assert {name for name, each in found.items() if "healthcheck" not in each} == {"keys"}
    assert {found[role]["restart"] for role in ROLES} == {"on-failure"}
    assert not {"container_name", "ports"} & found["actor"].keys()  # either would stop --scale
    assert {found[role]["stop_grace_period"] for role in ("actor", "evaluator")} == {"1m30s"}
    for volume in (volume for each in found.values() for volume in each["volumes"]):
        is_ours = volume["type"] == "bind" and volume["source"] != SOCKET
        assert not is_ours or Path(volume["source"]).exists()


def test_only_the_keeper_has_dockers_socket_and_it_has_no_network():
    found = services("compose.android.yaml")
    holders = {name for name, each in found.items() if SOCKET in str(each.get("volumes"))}
    assert holders == {"keeper"}
    assert (found["keeper"]["network_mode"], found["keeper"]["restart"]) == (
        "none",
        "unless-stopped",
    )
    assert found["keeper"]["environment"]["PROJECT"] == "rollcast"


def test_every_role_gets_the_users_extras_and_may_run_what_it_compiles():
    found = services(ROLLCAST_EXTRAS="worlds,mujoco")
    for name in (*ROLES, "dashboard"):
        assert found[name]["build"]["args"]["EXTRAS"] == "worlds,mujoco"
        assert found[name]["tmpfs"] == ["/tmp:exec,mode=1777"]


def test_in_the_image_a_missing_extra_is_cured_by_a_variable(monkeypatch):
    assert "\nENV ROLLCAST_EXTRAS=" in (DEPLOY / "Dockerfile").read_text()
    monkeypatch.setenv("ROLLCAST_EXTRAS", "")
    advice = "add it to ROLLCAST_EXTRAS, and run `docker compose up --build`"
    with pytest.raises(UserError, match=advice), extra("worlds", "tanks"):
        raise ModuleNotFoundError(name="numba")


def test_grafana_downloads_nothing_as_it_starts():
    assert services()["grafana"]["environment"]["GF_PLUGINS_PREINSTALL_DISABLED"] == "true"


def test_the_gpu_overlay_gives_the_learners_a_gpu_and_a_torch_for_it():
    plain, found = services(), services("compose.gpu.yaml")
    assert {name for name in found if found[name] != plain[name]} == {"broker", "critic", "policy"}
    assert found["broker"]["environment"]["ROLLCAST_LEARNERS_DEVICE"] == "cuda"
    for part in ("critic", "policy"):
        assert found[part]["command"] == ["learner", part, "--device=cuda"]
        [device] = found[part]["deploy"]["resources"]["reservations"]["devices"]
        assert device["capabilities"] == ["gpu"]
        assert "cpu" not in found[part]["build"]["args"]["TORCH_INDEX"]
    older = services("compose.gpu.yaml", ROLLCAST_TORCH_INDEX="https://example.org/cu126")
    assert older["critic"]["build"]["args"]["TORCH_INDEX"].endswith("cu126")


class Engine:
    """Starts services as the files describe them, with this machine's programs for the images'."""

    def __init__(self, lab, network, *files, **variables):
        self._lab, self._network = lab, network
        self._services = services(*files, **variables)
        self._hosts = lab.folder / "hosts"
        self._hosts.write_text(f"127.0.0.1 localhost {' '.join(self._services)}\n")
        self._dockerfile = dict(
            re.findall(
                r"^(USER|WORKDIR|ENTRYPOINT) (.*)", (DEPLOY / "Dockerfile").read_text(), re.M
            )
        )
        assert self._dockerfile["USER"] not in ("0", "root")

    def volume(self, name):
        (folder := self._lab.folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
        return folder

    def up(self, service, replica=1):
        definition = self._services[service]
        entrypoint = json.loads(self._dockerfile["ENTRYPOINT"]) if "build" in definition else []
        return self.run(
            service, *(entrypoint or [service]), *definition["command"], replica=replica
        )

    def run(self, service, *command, replica=1):
        definition = self._services[service]
        mounts = [(self._hosts, "/etc/hosts", False)]
        for each in definition["volumes"]:
            source = self.volume(each["source"]) if each["type"] == "volume" else each["source"]
            mounts.append((source, each["target"], not each.get("read_only")))
        words = sandboxed(
            self._lab,
            f"{service}-{replica}",
            mounts=mounts,
            variables={"PATH": PATH, "HOME": "/tmp"} | definition.get("environment", {}),
            cwd=self._dockerfile["WORKDIR"] if "build" in definition else "/",
        )
        return self._lab.spawn(*self._network, *words, *command)

    def is_healthy(self, service):
        kind, script = self._services[service]["healthcheck"]["test"]
        assert kind == "CMD-SHELL"
        return self.run(service, "sh", "-c", script.replace("$$", "$")).wait() == 0


def test_the_services_train_a_mounted_project_and_then_stay_down(lab, isolated):
    require_program("prometheus")
    write_project(lab.folder / "project")
    engine = Engine(lab, isolated, ROLLCAST_PROJECT=str(lab.folder / "project"))
    lab.run_dir = engine.volume("runs") / "default"

    engine.up("keys").ends_with(0)
    key = (engine.volume("keys") / "broker.key_secret").read_text()
    engine.up("keys").ends_with(0)
    assert (engine.volume("keys") / "broker.key_secret").read_text() == key
    in_actors = {path.name for path in engine.volume("actor-keys").iterdir()}
    assert in_actors == {"broker.key", "actor.key_secret"}

    engine.up("prometheus")
    dashboard = engine.up("dashboard")
    members = [engine.up("evaluator"), engine.up("critic")]
    members[0].says("No broker answers")
    assert not engine.is_healthy("evaluator")
    broker = engine.up("broker")
    members += [engine.up("actor", replica) for replica in (1, 2, 3)]
    for service in ("broker", "critic", "actor", "evaluator", "dashboard"):
        until(lambda service=service: engine.is_healthy(service), f"a healthy {service}")

    def inside_broker(*arguments):
        return engine.run("broker", "rollcast", *arguments).ends_with(0)

    until(lambda: inside_broker("status", "--json").count('"host": "actor-') == 3)
    token = re.search(r"\?token=\S+", dashboard.output)[0]

    def on_dashboard():
        return fetched(lab, isolated, f"http://127.0.0.1:8090/api/status{token}")

    assert on_dashboard()["broker"] == "here"
    members.append(engine.up("policy"))
    for member in members:
        assert "The run has finished" in member.ends_with(0)
    query = ["promtool", "query", "instant", "http://prometheus:9090", "rollcast_state == 1"]
    until(lambda: 'state="finished"' in engine.run("prometheus", *query).ends_with(0))
    inside_broker("stop")  # which only cuts its lingering short
    broker.ends_with(0)
    assert (on_dashboard()["broker"], on_dashboard()["state"]) == ("away", "finished")
    status = lab.status()
    assert status.state == "finished"
    # An actor that is slow to import torch may outlast its credit, and add a few steps.
    assert status.updates["critic"] == status.env_steps - 100 >= 300
    assert status.updates["policy"] == (status.updates["critic"] + 1) // 2
    assert status.evaluation.mean_return == 5

    # After `docker compose up` once more, every role learns that there is nothing left to do.
    broker, actor = engine.up("broker"), engine.up("actor")
    assert "The run has finished" in actor.ends_with(0)
    assert f"{status.env_steps} of 400" in inside_broker("status")


PLAYER = """
import json, socket, sys
from websockets.sync.client import connect

link = socket.create_connection(("127.0.0.1", 8765))
with connect(sys.argv[1], origin="http://rig.lan:8765", sock=link) as tab:
    for request in map(json.loads, tab):
        seen = {"player": [0, 0, 0, 0]}
        step = {"type": "step_result", "observations": seen, "rewards": {"player": 1}, "done": True}
        first = {"type": "observation", "data": seen}
        tab.send(json.dumps(first if request["type"] == "reset" else step))
"""


def test_the_browser_overlay_trains_a_single_part_algorithm_from_a_tab_on_the_lan(lab, isolated):
    (project := lab.folder / "project").mkdir()
    (project / "config.toml").write_text(
        'steps = 200\nenv.id = "browser"\neval.interval = 0\nreplay.capacity = 1_000\n'
        'algo = {name = "dqn", hidden = [16], batch_size = 16, warmup_steps = 100}\n'
        'browser = {observation = 4, actions = {move = 3}, token = "sixteen-letters-or-more"}\n'
    )
    overlay = "compose.browser.yaml"
    assert ("actor", "127.0.0.1") in published(services(overlay))
    engine = Engine(lab, isolated, overlay, ROLLCAST_PROJECT=str(project))
    lab.run_dir = engine.volume("runs") / "default"
    engine.up("keys").ends_with(0)
    engine.up("broker")
    members = [engine.up(role) for role in ROLES[1:]]
    until(lambda: engine.is_healthy("actor"))
    until(lambda: "waiting for a tab" in engine.run("broker", "rollcast", "status").ends_with(0))
    for member in members:
        member.says("Joined the run")
    address = "ws://rig.lan:8765/?token=sixteen-letters-or-more"
    lab.spawn(*isolated, sys.executable, "-c", PLAYER, address)
    for member in members:
        assert "The run has finished" in member.ends_with(0)


@pytest.mark.parametrize(("host", "is_open"), [(None, "true"), ("0.0.0.0", "false")])
def test_one_variable_opens_grafana_to_the_lan_and_then_it_asks_for_a_password(lab, host, is_open):
    variables = {"ROLLCAST_WEB_HOST": host} if host else {}
    found = services(**variables)
    opened = {(name, host or "127.0.0.1") for name in ("grafana", "dashboard")}
    assert published(found) == {("prometheus", "127.0.0.1"), *opened}

    engine = Engine(lab, [], **variables)
    *start, _ = found["grafana"]["entrypoint"]  # `env` takes the place of Grafana
    assert f"GF_AUTH_ANONYMOUS_ENABLED={is_open}\n" in engine.run(
        "grafana", *start, "env"
    ).ends_with(0)
    password = (engine.volume("grafana") / "password").read_text().strip()
    assert len(password) == 24
    assert password not in engine.run("grafana", *start, "env").ends_with(0)
    assert (engine.volume("grafana") / "password").read_text().strip() == password
