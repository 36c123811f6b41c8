"""docs/guides/operating/hosts.md, followed on three hosts that are network namespaces."""

import contextlib
import shutil

import pytest

from benchmarks.harness import ENVS
from benchmarks.resilience.audit import Audit, audit
from benchmarks.resilience.network import Network
from benchmarks.resilience.partition import HOSTS
from tests.lab import SMALL, sets, until
from tests.namespaces import require_namespaces

BROKER = f"--broker=tcp://{HOSTS['hub']}:5555"


@pytest.fixture
def network():
    require_namespaces()
    with contextlib.ExitStack() as stack:
        yield Network(HOSTS, stack)


def test_three_hosts_train_with_keys_through_a_partition_and_lose_nothing(lab, network):
    homes = {host: lab.folder / host for host in HOSTS}
    for folder in (*homes.values(), lab.folder / "counts"):
        folder.mkdir(parents=True)

    def on(host, *arguments):
        return lab.start(
            *arguments, "--keys=keys", inside=network.hosts[host].inside, cwd=homes[host]
        )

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

    with network.without("hub"):
        broker.says("critic has gone silent")
        for member in members:
            member.says("Lost the broker")

    for process in (broker, *members):
        process.ends_with(0)
    status = lab.status()
    assert (status.state, status.dropped) == ("finished", 0)
    assert status.updates["critic"] == status.updates["policy"] == status.env_steps - 100
    assert audit(lab.run_dir, lab.folder / "counts") == Audit(status.env_steps, 0, 0, 0)
