"""docs/hosts.md, followed on three hosts that are network namespaces."""

import os
import secrets
import shutil
import subprocess
import time

import pytest

from benchmarks import chaos
from benchmarks.harness import ENVS
from tests.lab import SMALL, require, require_program, sets, until

HOSTS = {"hub": "10.77.0.1", "gpu": "10.77.0.2", "farm": "10.77.0.3"}
BROKER = f"--broker=tcp://{HOSTS['hub']}:5555"
PARTITION_SECONDS = 30


class Network:
    """Hosts on a switch, which has a namespace too, so that this machine's network is untouched."""

    def __init__(self):
        self._prefix = f"rollcast-{secrets.token_hex(3)}"

    def inside(self, host):
        return ["ip", "netns", "exec", f"{self._prefix}-{host}"]

    def ip(self, host, command):
        subprocess.run(["ip", "-n", f"{self._prefix}-{host}", *command.split()], check=True)

    def build(self):
        for host in ("switch", *HOSTS):
            subprocess.run(["ip", "netns", "add", f"{self._prefix}-{host}"], check=True)
        self.ip("switch", "link add name switch up type bridge")
        for host, address in HOSTS.items():
            self.ip(
                "switch", f"link add {host} type veth peer name eth0 netns {self._prefix}-{host}"
            )
            self.ip("switch", f"link set {host} master switch up")
            self.ip(host, f"address add {address}/24 dev eth0")
            self.ip(host, "link set eth0 up")
            self.ip(host, "link set lo up")

    def destroy(self):
        for host in ("switch", *HOSTS):
            subprocess.run(["ip", "netns", "delete", f"{self._prefix}-{host}"], check=False)


@pytest.fixture
def network():
    require_program("ip")
    require(os.geteuid() == 0, "root, to make network namespaces")
    network = Network()
    try:
        network.build()
        yield network
    finally:
        network.destroy()


def test_three_hosts_train_with_keys_through_a_partition_and_lose_nothing(lab, network):
    homes = {host: lab.folder / host for host in HOSTS}
    for folder in (*(home / "keys" for home in homes.values()), lab.folder / "counts"):
        folder.mkdir(parents=True)

    def on(host, *arguments):
        return lab.start(*arguments, "--keys=keys", inside=network.inside(host), cwd=homes[host])

    lab.run("keygen", "keys", cwd=homes["hub"])
    for host, secret in (("gpu", "learner"), ("farm", "actor")):
        for name in ("broker.key", f"{secret}.key_secret"):
            shutil.copy(homes["hub"] / "keys" / name, homes[host] / "keys")

    settings = sets(SMALL | {"env.kwargs.folder": str(lab.folder / "counts")})
    flags = ["--env=env.py:Numbered", "--steps=1500", f"--run-dir={lab.run_dir}", *settings]
    broker = on("hub", "broker", *flags, "--bind=tcp://*:5555")
    broker.says("Listening on")
    assert "there is no file env.py on" in on("farm", "actor", BROKER).ends_with(2)

    shutil.copy(ENVS, homes["farm"] / "env.py")
    members = [on("gpu", "learner", half, BROKER) for half in ("critic", "policy")]
    members += [on("farm", "actor", BROKER) for _ in range(2)]
    members[1].says("Training the policy")
    episodes = lab.run_dir / "episodes.csv"
    until(lambda: episodes.read_text().count("\n") > 1)

    network.ip("switch", "link set hub nomaster")  # packets vanish, and nobody is told
    time.sleep(PARTITION_SECONDS)
    assert "critic has gone silent" in broker.output
    assert all("Lost the broker" in member.output for member in members)
    network.ip("switch", "link set hub master switch")

    for process in (broker, *members):
        process.ends_with(0)
    status = lab.status()
    assert (status.state, status.dropped) == ("finished", 0)
    assert status.updates["critic"] == status.updates["policy"] == status.env_steps - 100
    assert chaos.audit(lab.run_dir, lab.folder / "counts") == chaos.Audit(status.env_steps, 0, 0, 0)
