"""A real broker with keys, on loopback."""

import shutil
import socket
import stat
import threading

import pytest

from rollcast.shared.data.bundle import Bundle
from rollcast.shared.protocol import wire
from rollcast.shared.transport import keys
from tests import samples
from tests.client import Client
from tests.lab import free_port, names


@pytest.fixture
def endpoint(lab):
    keys.generate(lab.folder / "keys")
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    lab.broker("Counter", 1_000, {}, "--keys=keys", f"--bind={endpoint}")
    return endpoint


def test_keys_are_private_and_never_overwritten(lab):
    lab.call("keygen", "keys")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (lab.folder / "keys").rglob("*.key*")}
    assert modes == {0o600}
    assert "already holds keys" in lab.call("keygen", "keys", code=2)


@pytest.mark.parametrize("command", ["broker", "train"])
def test_listening_beyond_loopback_fails_closed(lab, command):
    assert "rollcast keygen" in lab.run(command, "--bind=tcp://*:0", code=2)
    (lab.folder / "empty").mkdir()
    assert "broker.key_secret" in lab.run(command, "--keys=empty", code=2)
    assert not (lab.folder / "runs").exists()


def test_an_actors_key_can_neither_publish_nor_control(lab, endpoint):
    outcome = samples.outcome("policy", Bundle(number=1, first_batch=0, batches=8))
    with Client(lab.run_dir, keys.for_client(lab.folder / "keys", "actor")) as actor:
        assert actor.join("policy").why == "forbidden"
        assert actor.join("actor").name == "actor-0"
        for message in (
            wire.Report(policy="default", part="policy", bundle=1, outcome=outcome),
            wire.Control(command="stop"),
            wire.Control(command="pause"),
            wire.Fail(reason="because"),
        ):
            assert actor.ask(message).why == "forbidden"
        assert (actor.status().state, actor.status().rejected) == ("waiting", 5)
    assert "paused" in lab.call("pause", f"--broker={endpoint}", "--keys=keys")


def test_a_client_with_wrong_keys_or_none_is_told_so(lab, endpoint):
    keys.generate(lab.folder / "foreign")
    keys.generate(lab.folder / "unknown")
    shutil.copy(lab.folder / "keys" / "broker.key", lab.folder / "unknown")
    cases = {
        "does not know this key": ["--keys=unknown"],
        "that broker's own keys": ["--keys=foreign"],
        "pass --keys": [],
    }
    started = [
        (message, lab.start(command, f"--broker={endpoint}", *flags))
        for message, flags in cases.items()
        for command in ("actor", "status")
    ]
    for message, process in started:
        assert message in process.ends_with(2)
    assert names(lab.status()) == {"broker"}
    assert lab.status().rejected >= 1


def test_a_client_at_a_wrong_address_is_told_so(lab):
    nobody = f"tcp://127.0.0.1:{free_port()}"
    actor = lab.start("actor", f"--broker={nobody}")
    assert f"No broker answers at {nobody}" in lab.run("status", f"--broker={nobody}", code=2)
    actor.says(f"No broker answers at {nobody}")


def test_nothing_crosses_the_wire_in_the_clear(lab, endpoint):
    seen = bytearray()

    def copy(source, observer):
        while data := source.recv(1 << 16):
            seen.extend(data)
            observer.sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as tap:
        flags = [f"--broker=tcp://127.0.0.1:{tap.getsockname()[1]}", "--keys=keys"]
        status = lab.start("status", *flags)
        client, _ = tap.accept()
        with client, socket.create_connection(("127.0.0.1", endpoint.split(":")[2])) as broker:
            answers = threading.Thread(target=copy, args=(broker, client))
            answers.start()
            copy(client, broker)
            broker.shutdown(socket.SHUT_RDWR)
            answers.join()
    assert "waiting" in status.ends_with(0)
    assert b"CURVE" in seen
    assert b"Status" not in seen
