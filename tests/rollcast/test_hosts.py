"""docs/hosts.md, followed on three hosts that are network namespaces."""

import contextlib
import shutil

import pytest

from benchmarks import chaos
from benchmarks.harness import ENVS
from tests.lab import SMALL, sets, until
from tests.namespaces import namespace

HOSTS = {"hub": "10.77.0.1", "gpu": "10.77.0.2", "farm": "10.77.0.3"}
BROKER = f"--broker=tcp://{HOSTS['hub']}:5555"


@pytest.fixture
def network():
    """Hosts on a switch, which has a namespace too, so that this machine's network is untouched."""
    with contextlib.ExitStack() as stack:
        network = {host: stack.enter_context(namespace()) for host in ("switch", *HOSTS)}
        switch = network["switch"]
        switch.ip("link add name switch up type bridge")
        for host, address in HOSTS.items():
            switch.ip(f"link add {host} type veth peer name eth0 netns {network[host].name}")
            switch.ip(f"link set {host} master switch up")
            network[host].ip(f"address add {address}/24 dev eth0")
            network[host].ip("link set eth0 up")
        yield network


def test_three_hosts_train_with_keys_through_a_partition_and_lose_nothing(lab, network):
    homes = {host: lab.folder / host for host in HOSTS}
    for folder in (*homes.values(), lab.folder / "counts"):
        folder.mkdir(parents=True)

    def on(host, *arguments):
        return lab.start(*arguments, "--keys=keys", inside=network[host].inside, cwd=homes[host])

    lab.run("keygen", "keys", cwd=homes["hub"])
    for host, secret in (("gpu", "learner"), ("farm", "actor")):
        shutil.copytree(homes["hub"] / "keys" / secret, homes[host] / "keys")

    settings = sets(SMALL | {"env.kwargs.folder": str(lab.folder / "counts")})
    flags = [
        "--env=env.py:Numbered",
        "--algo=sac",
        "--steps=700",
        f"--run-dir={lab.run_dir}",
        *settings,
    ]
    broker = on("hub", "broker", *flags, "--bind=tcp://*:5555")
    broker.says("Listening on")
    assert "there is no file env.py on" in on("farm", "actor", BROKER).ends_with(2)

    shutil.copy(ENVS, homes["farm"] / "env.py")
    members = [on("gpu", "learner", part, BROKER) for part in ("critic", "policy")]
    members += [on("farm", "actor", BROKER) for _ in range(2)]
    members[1].says("Training the policy")
    episodes = lab.run_dir / "episodes.csv"
    until(lambda: episodes.read_text().count("\n") > 1)

    network["switch"].ip("link set hub nomaster")  # packets vanish, and nobody is told
    broker.says("critic has gone silent")
    for member in members:
        member.says("Lost the broker")
    network["switch"].ip("link set hub master switch")

    for process in (broker, *members):
        process.ends_with(0)
    status = lab.status()
    assert (status.state, status.dropped) == ("finished", 0)
    assert status.updates["critic"] == status.updates["policy"] == status.env_steps - 100
    assert chaos.audit(lab.run_dir, lab.folder / "counts") == chaos.Audit(status.env_steps, 0, 0, 0)
