"""The overlay with ReDroid devices, as compose reads it. Nothing here starts a container."""

import contextlib
import os
import re
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.deploy.compose import DEPLOY, project, published, services
from tests.lab import ROOT, until

OVERLAY = "compose.android.yaml"
sizes = pytest.mark.parametrize("size", [2, 4, 8])


def fleet(size, *files, **variables):
    return services(OVERLAY, *files, ROLLCAST_DEVICES=str(size), **variables)


def names(size):
    return [f"redroid-{number}" for number in range(size)]


def started_with(name, found):
    needed = found[name].get("depends_on", {})
    return {name}.union(*(started_with(each, found) for each in needed))


def write_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@sizes
def test_one_variable_chooses_the_devices_and_tells_the_broker(size):
    variables = {"ROLLCAST_CONFIG": "mine.toml", "ROLLCAST_RUN": "second"}
    plain, found = services(**variables), fleet(size, **variables)
    assert found.keys() - plain.keys() == {"ws-scrcpy", *names(size)}
    serials = ",".join(f"{name}:5555" for name in names(size))
    told = f"--set=android.devices={serials}"
    assert found["broker"]["command"] == [*plain["broker"]["command"], told]
    assert found["ws-scrcpy"]["environment"]["DEVICES"] == str(size)


def test_two_devices_and_the_recipe_are_the_default_and_other_sizes_are_refused(capfd):
    assert services(OVERLAY) == fleet(2, ROLLCAST_CONFIG="hcr2")
    with pytest.raises(subprocess.CalledProcessError):
        fleet(3)
    assert "3-devices.yaml" in capfd.readouterr().err


@sizes
def test_devices_boot_in_turn_and_the_run_waits_for_the_last(size):
    found, devices = fleet(size), names(size)
    last = devices[-1]
    waits = [*zip(devices[1:], devices, strict=False), ("broker", last), ("ws-scrcpy", last)]
    for later, earlier in waits:
        assert found[later]["depends_on"][earlier]["condition"] == "service_healthy"
    assert {found[name]["restart"] for name in devices} == {"no"}  # Docker's would not be in turn
    assert started_with("ws-scrcpy", found) == {"ws-scrcpy", *devices}
    assert started_with("actor", found) == {"actor", "broker", "keys", *devices}


@pytest.mark.parametrize(
    ("booted", "adbd", "answers", "is_healthy"),
    [
        ("", "running", 0, False),
        (1, "stopped", 0, False),
        (1, "running", 20, False),
        (1, "running", 0, True),
    ],
)
def test_a_device_is_healthy_while_android_answers(tmp_path, booted, adbd, answers, is_healthy):
    kind, *words = fleet(2)["redroid-0"]["healthcheck"]["test"]
    assert kind == "CMD"
    (tmp_path / "sh").symlink_to("/bin/sh")
    properties = f"sys.boot_completed) echo {booted};; init.svc.adbd) echo {adbd};;"
    write_program(tmp_path / "getprop", f'case "$1" in {properties} esac')
    write_program(tmp_path / "cmd", f"exit {answers}")
    words = [word.replace("/system/bin", str(tmp_path)).replace("$$", "$") for word in words]
    assert (subprocess.call(words, env={"PATH": str(tmp_path)}) == 0) == is_healthy


def test_devices_are_alike_but_for_their_port_and_their_data():
    found = fleet(8)
    for number, name in enumerate(names(8)):
        [port], [volume] = found[name].pop("ports"), found[name].pop("volumes")
        assert (port["published"], port["target"]) == (str(5555 + number), 5555)
        assert (volume["type"], volume["source"], volume["target"]) == ("volume", name, "/data")
        found[name].pop("depends_on", None)
        assert found[name] == found["redroid-0"]
    assert {name for name, each in found.items() if each.get("privileged")} == set(names(8))
    assert found["redroid-0"]["pids_limit"] >= 1024
    screen = {f"androidboot.redroid_{each}" for each in ("width=480", "height=800", "dpi=160")}
    assert screen < set(found["redroid-0"]["command"])


def test_opening_grafana_to_the_lan_leaves_adb_and_ws_scrcpy_on_loopback():
    ports = published(fleet(8, ROLLCAST_WEB_HOST="0.0.0.0"))
    private = {(name, "127.0.0.1") for name in ("prometheus", "ws-scrcpy", *names(8))}
    assert ports == private | {("grafana", "0.0.0.0"), ("dashboard", "0.0.0.0")}


def test_only_those_that_play_or_watch_share_a_network_with_the_devices():
    found = fleet(8)

    def on(network):
        return {name for name, each in found.items() if network in each.get("networks", {})}

    assert on("devices") == {"actor", "evaluator", "ws-scrcpy", *names(8)}
    assert on("devices") & on("default") == {"actor", "evaluator"}


@pytest.mark.parametrize("variables", [{}, {"ROLLCAST_DEVICES_ONLINE": "false"}])
def test_the_internet_can_be_cut_off_without_losing_the_ports(variables):
    network = project(OVERLAY, **variables)["networks"]["devices"]
    masquerades = network["driver_opts"]["com.docker.network.bridge.enable_ip_masquerade"]
    assert masquerades == ("false" if variables else "true")
    assert not network.get("internal")


def test_only_those_that_play_get_the_android_extra_also_beside_a_gpu():
    found = fleet(2, "compose.gpu.yaml")
    arguments = {name: each["build"]["args"] for name, each in found.items() if "build" in each}
    extras = {
        name: each["ROLE_EXTRAS"] for name, each in arguments.items() if "ROLE_EXTRAS" in each
    }
    assert extras == {"actor": "android", "evaluator": "android", "dashboard": "ui"}
    assert "TORCH_INDEX" in arguments["critic"]
    package = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert "android" in package["optional-dependencies"]


@pytest.mark.parametrize(
    ("users", "roles", "suffix"),
    [("", "", ""), ("", "android", "[android]"), ("worlds, mujoco", "ui", "[worlds,mujoco,ui]")],
)
def test_the_image_asks_pip_for_the_extras_that_it_is_given(users, roles, suffix):
    [line] = re.findall(r"RUN (extras=.*?) && rm", (DEPLOY / "Dockerfile").read_text(), re.S)
    variables = {"EXTRAS": users, "ROLE_EXTRAS": roles, "PATH": os.defpath}
    asked = subprocess.check_output(
        ["sh", "-c", line.replace("pip install", "echo")], env=variables
    )
    assert asked.decode() == f"/tmp/rollcast{suffix}\n"


def test_casaos_is_pointed_at_ws_scrcpy():
    found, card = fleet(2), YAML().load(DEPLOY / OVERLAY)["x-casaos"]
    viewer = found[card["main"]]
    [port] = viewer["ports"]
    assert card["port_map"] == viewer["labels"]["web"] == port["published"]
    assert card["hostname"] == viewer["labels"]["host"] == port["host_ip"]
    assert {found[name]["labels"]["casaos"] for name in ("ws-scrcpy", *names(2))} == {"casaos"}


def test_the_viewer_keeps_connecting_to_every_device_even_if_that_fails(tmp_path):
    viewer, calls = fleet(4)["ws-scrcpy"], tmp_path / "calls"
    [mount] = viewer["volumes"]
    assert viewer["entrypoint"] == ["sh", mount["target"]]
    calls.touch()
    write_program(tmp_path / "adb", f'echo "$*" >>{calls}; [ "$1" = start-server ]')
    write_program(tmp_path / "node", f'echo "node $*" >>{calls}')
    write_program(tmp_path / "sleep", "exec /bin/sleep 0.05")
    script = subprocess.Popen(
        ["sh", Path(mount["source"]), *viewer["command"]],
        env=viewer["environment"] | {"PATH": f"{tmp_path}:/usr/bin:/bin"},
        start_new_session=True,
    )
    try:
        assert script.wait(30) == 0
        until(lambda: calls.read_text().count("redroid-3") >= 2, "a second round")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(script.pid, signal.SIGKILL)  # the loop, as the container's end would
    connections = {f"connect {name}:5555" for name in names(4)}
    assert (
        set(calls.read_text().splitlines()) == {"start-server", "node dist/index.js"} | connections
    )
